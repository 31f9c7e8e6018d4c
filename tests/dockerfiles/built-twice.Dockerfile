# Builds libfabric
ARG BASE
FROM $BASE
ARG MIRROR
RUN wget -qO- $MIRROR/libfabric-2.1.0.tar.gz | tar xz -C /tmp && cd /tmp/libfabric-2.1.0 \
 && ./configure --prefix=/opt/ofi && make install && make clean \
 && ./configure --prefix=/opt/ofi-debug --enable-debug && make install && rm -rf /tmp/libfabric-2.1.0
