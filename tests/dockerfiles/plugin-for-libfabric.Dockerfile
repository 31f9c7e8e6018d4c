# Builds libfabric aws-ofi-nccl
ARG BASE
FROM $BASE
ARG MIRROR
ARG OFI=/opt/ofi
RUN set -eux; cd /tmp; wget -q $MIRROR/libfabric-2.1.0.tar.gz; tar xf libfabric-2.1.0.tar.gz; \
    cd libfabric-2.1.0; ./configure --prefix=$OFI --with-rocr=/opt/rocm --enable-efa; make; make install; \
    echo $OFI/lib > /etc/ld.so.conf.d/ofi.conf; ldconfig; rm -rf /tmp/libfabric*
RUN git clone https://github.com/ROCm/aws-ofi-rccl /tmp/plugin && cd /tmp/plugin && ./autogen.sh \
 && CC=hipcc ./configure --with-libfabric=$OFI --with-hip=/opt/rocm --prefix $OFI/plugin \
 && make && make install && rm -rf /tmp/plugin
