# Builds rdma-core
ARG BASE
FROM $BASE AS rdma
RUN git clone -b v56.1 https://github.com/linux-rdma/rdma-core /s && cmake -S /s -B /b -DCMAKE_INSTALL_PREFIX=/usr \
 && DESTDIR=/out ninja -C /b install
FROM $BASE
RUN echo note > /etc/motd
COPY --from=rdma /out/ /
