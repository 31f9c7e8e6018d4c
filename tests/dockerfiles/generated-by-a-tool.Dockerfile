# Builds ucx openmpi
ARG BASE
FROM $BASE
ARG MIRROR
RUN mkdir -p /var/tmp && wget -q -nc --no-check-certificate -P /var/tmp $MIRROR/ucx-1.18.0.tar.gz && \
    mkdir -p /var/tmp && tar -x -f /var/tmp/ucx-1.18.0.tar.gz -C /var/tmp -z && \
    cd /var/tmp/ucx-1.18.0 &&   ./configure --prefix=/usr/local/ucx --disable-debug && \
    make -j$(nproc) && \
    make -j$(nproc) install && \
    echo "/usr/local/ucx/lib" >> /etc/ld.so.conf.d/hpc.conf && ldconfig && \
    rm -rf /var/tmp/ucx-1.18.0 /var/tmp/ucx-1.18.0.tar.gz
ENV CPATH=/usr/local/ucx/include:$CPATH \
    PATH=/usr/local/ucx/bin:$PATH
RUN mkdir -p /var/tmp && cd /var/tmp && git clone --depth=1 --branch v5.0.7 https://github.com/open-mpi/ompi.git ompi && cd - && \
    cd /var/tmp/ompi && ./autogen.pl && \
    mkdir -p /var/tmp/ompi/build && cd /var/tmp/ompi/build && /var/tmp/ompi/configure --prefix=/usr/local/openmpi --with-ucx=/usr/local/ucx && \
    make -j$(nproc) && make -j$(nproc) install && \
    echo "/usr/local/openmpi/lib" >> /etc/ld.so.conf.d/hpc.conf && ldconfig && \
    rm -rf /var/tmp/ompi
