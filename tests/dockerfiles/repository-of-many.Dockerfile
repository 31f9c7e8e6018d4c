# Builds rocshmem
ARG BASE
FROM $BASE
ENV GPU_TARGETS="gfx942;gfx950"
RUN git clone https://github.com/ROCm/rocm-systems.git /tmp/systems && cd /tmp/systems \
 && cmake -S projects/rocshmem -B /tmp/shmem -DCMAKE_INSTALL_PREFIX=/opt/rocshmem -DUSE_IPC=ON \
 && cmake --build /tmp/shmem --parallel 8 && cmake --install /tmp/shmem && rm -rf /tmp/systems /tmp/shmem
