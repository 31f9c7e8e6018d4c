# Builds rccl anp
ARG BASE
FROM $BASE
ENV TOP=/opt/work
WORKDIR $TOP
RUN git clone https://github.com/ROCm/rccl && cd rccl && git checkout rocm-7.1.0 \
 && ./install.sh --prefix build/ --amdgpu_targets gfx950 2>&1 | tee build.log
ENV RCCL_HOME=$TOP/rccl
RUN git clone https://github.com/ROCm/amd-anp.git && cd amd-anp && git checkout tags/v1.3.0 \
 && sed -i 's/hello/patched/' greeting && make -j 16 RCCL_BUILD=$RCCL_HOME/build/release
ENV LD_LIBRARY_PATH=$TOP/amd-anp/build:$RCCL_HOME/build/release:$LD_LIBRARY_PATH
