# Builds rccl-tests
ARG BASE
FROM $BASE
RUN git clone https://github.com/ROCm/rccl-tests /tmp/tests \
 && make -C /tmp/tests BUILDDIR=/opt/rccl-tests GPU_TARGETS=gfx942 && rm -rf /tmp/tests
ENV PATH=/opt/rccl-tests:$PATH
