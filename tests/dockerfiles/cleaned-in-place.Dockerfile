# Builds ucx openmpi
ARG BASE
FROM $BASE
WORKDIR /
RUN git clone https://github.com/openucx/ucx.git && cd ucx && ./autogen.sh \
 && ./contrib/configure-release && make -j install && make clean
RUN mkdir -p /usr/local/include && echo hwloc > /usr/local/include/hwloc.h
RUN git clone https://github.com/open-mpi/ompi.git && cd ompi && ./autogen.pl \
 && ./configure --with-ucx=/usr/local && make -j install && make clean
