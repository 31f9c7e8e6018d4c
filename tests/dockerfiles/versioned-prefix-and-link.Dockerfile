# Builds ucx openmpi
ARG BASE
FROM $BASE
ARG MIRROR
ARG UCX=1.18.0
RUN wget -qO- $MIRROR/ucx-$UCX.tar.gz | tar -xzC /usr/src && cd /usr/src/ucx-$UCX \
 && ./configure --prefix=/opt/ucx-$UCX && make install && ln -s /opt/ucx-$UCX /opt/ucx
RUN wget -qO- $MIRROR/openmpi-5.0.7.tar.gz | tar -xzC /usr/src && cd /usr/src/openmpi-5.0.7 \
 && ./configure --prefix=/opt/openmpi --with-ucx=/opt/ucx && make install
RUN printf '#!/bin/sh\nexec /opt/openmpi/bin/mpirun --oversubscribe "$@"\n' > /usr/local/bin/mpirun \
 && chmod 755 /usr/local/bin/mpirun
