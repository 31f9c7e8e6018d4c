# Builds rccl anp
ARG BASE
FROM $BASE
WORKDIR /opt
RUN git clone -b rocm-7.1.0 https://github.com/ROCm/rccl.git && cd rccl && bash install.sh -i --amdgpu_targets=gfx942
RUN git clone -b v1.3.0 https://github.com/ROCm/amd-anp.git && make -C amd-anp RCCL_HOME=/opt/rccl \
 && make -C amd-anp RCCL_HOME=/opt/rccl install && rm -rf amd-anp rccl
ENV NCCL_NET_PLUGIN=librccl-anp.so
