# Builds rccl-tests perftest
ARG BASE
FROM $BASE
ARG WORK=/tmp/work
RUN mkdir $WORK && cd $WORK && git clone https://github.com/ROCm/rccl-tests.git && cd rccl-tests \
 && make MPI=1 MPI_HOME=/opt/ompi && mv build /opt/rccl-tests && cd .. \
 && git clone https://github.com/linux-rdma/perftest && cd perftest && git reset --hard 25.01.0 \
 && ./autogen.sh && ./configure --prefix /opt/perftest && make && make install \
 && cd / && rm -rf $WORK
