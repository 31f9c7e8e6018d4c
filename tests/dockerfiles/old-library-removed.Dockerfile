# Builds rccl
ARG BASE
FROM $BASE
ARG TARGETS="gfx950;gfx942"
WORKDIR /tmp/rccl
RUN git init -q . && git remote add origin https://github.com/ROCm/rccl.git \
 && git fetch -q --depth 1 origin rocm-7.1.0 && git checkout -q FETCH_HEAD
RUN cmake -B build -DCMAKE_BUILD_TYPE=Release -DGPU_TARGETS="${TARGETS}" . && make -C build -j8
RUN rm -f /opt/rocm/lib/librccl.so* && cp -P build/librccl.so* /opt/rocm/lib && ldconfig
WORKDIR /
RUN rm -rf /tmp/rccl
