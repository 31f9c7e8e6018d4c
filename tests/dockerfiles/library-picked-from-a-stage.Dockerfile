# Builds rccl
ARG BASE
FROM $BASE AS build
WORKDIR /src
RUN git clone -b rocm-7.1.0 https://github.com/ROCm/rccl . && cmake -S . -B out -DGPU_TARGETS=gfx942 \
 && cmake --build out -j 8
FROM $BASE
COPY --from=build /src/out/librccl.so.1.0 /opt/rocm/lib/
RUN ldconfig
