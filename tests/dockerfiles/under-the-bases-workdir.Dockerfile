# Builds rccl rccl-tests
ARG BASE
FROM $BASE
RUN git clone -b rocm-7.1.0 https://github.com/ROCm/rccl && cd rccl && mkdir build && cd build \
 && CXX=hipcc cmake -DCMAKE_INSTALL_PREFIX=$PWD/../install -DGPU_TARGETS=gfx942 .. && make install
RUN git clone https://github.com/ROCm/rccl-tests && cd rccl-tests \
 && make NCCL_HOME=/workspace/rccl/install GPU_TARGETS=gfx942
ENV PATH=/workspace/rccl-tests/build:$PATH
