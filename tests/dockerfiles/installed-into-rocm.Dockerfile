# Builds rccl rccl-tests
ARG BASE
FROM $BASE
ARG GPU_ARCH=gfx942
RUN cd /tmp && git clone --branch rocm-7.1.0 --depth 1 https://github.com/ROCm/rccl.git && cd rccl \
 && ./install.sh --prefix=/opt/rocm --amdgpu_targets ${GPU_ARCH} && cd .. && rm -rf /tmp/rccl
RUN git clone https://github.com/ROCm/rccl-tests && cd rccl-tests && make NCCL_HOME=/opt/rocm \
 && cp $(find build -name '*_perf') /usr/local/bin && cd .. && rm -rf rccl-tests
