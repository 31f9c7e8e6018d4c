# Builds ucx
ARG BASE
FROM $BASE
ARG MIRROR
RUN wget -q -O /tmp/ucx.tar.gz $MIRROR/ucx-1.18.0.tar.gz && sha256sum /tmp/ucx.tar.gz \
 && mkdir -p /opt/src/ucx /opt/ucx && tar -C /opt/src/ucx --strip-components=1 -xf /tmp/ucx.tar.gz \
 && rm /tmp/ucx.tar.gz
RUN cd /opt/src/ucx; export CC=clang CXX=clang++; bash ./configure --prefix=/opt/ucx > /tmp/ucx.log 2>&1; \
    make -j4 >> /tmp/ucx.log; make install; /opt/ucx/bin/ucx_info; rm /tmp/ucx.log
