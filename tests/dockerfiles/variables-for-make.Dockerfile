# Builds rccl-tests
ARG BASE
FROM $BASE
ENV MPI_HOME=/opt/mympi VERSION=3 OUT=somewhere
RUN mkdir -p $MPI_HOME/lib && touch $MPI_HOME/lib/libmpi.so
WORKDIR /workspace
RUN git clone https://github.com/ROCm/rccl-tests.git && cd rccl-tests && make MPI=1 -j
CMD ["/workspace/rccl-tests/build/all_reduce_perf"]
