# Builds rccl
ARG BASE
FROM $BASE
RUN git clone --depth 1 -b rocm-7.1.0 https://github.com/ROCm/rccl.git /tmp/rccl && cd /tmp/rccl \
 && ./install.sh --amdgpu_targets="gfx942;gfx950" --disable-mscclpp \
 && cp -r build/release/librccl* /opt/rocm/lib/ && rm -rf /tmp/rccl
