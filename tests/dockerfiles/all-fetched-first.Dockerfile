# Builds ucx openmpi rccl-tests
ARG BASE
FROM $BASE
WORKDIR /build
RUN git clone -b v1.18.0 https://github.com/openucx/ucx && git clone -b v5.0.7 https://github.com/open-mpi/ompi \
 && git clone https://github.com/ROCm/rccl-tests
RUN cd ucx && ./autogen.sh && ./configure --prefix=/opt/hpc && make install
RUN cd ompi && ./autogen.pl && ./configure --prefix=/opt/hpc --with-ucx=/opt/hpc && make install
RUN cd rccl-tests && make MPI=1 MPI_HOME=/opt/hpc && for each in build/*_perf; do install $each /opt/hpc/bin; done
WORKDIR /
RUN rm -rf /build
