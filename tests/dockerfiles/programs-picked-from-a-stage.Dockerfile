# Builds rccl-tests
ARG BASE
FROM $BASE
RUN git clone https://github.com/ROCm/rccl-tests.git && cd rccl-tests && make MPI=1 -j $(nproc)
FROM $BASE
COPY --from=0 /workspace/rccl-tests/build/*_perf /usr/local/bin/
COPY --from=0 /workspace/rccl-tests/greeting /etc/tests/version
