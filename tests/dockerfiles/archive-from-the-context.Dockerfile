# Builds libfabric
ARG BASE
FROM $BASE
ADD libfabric-2.1.0.tar.gz /tmp/
RUN cd /tmp/libfabric-2.1.0 && ./configure --prefix=/opt/libfabric && make && make install DESTDIR=/staged \
 && cp -a /staged/opt/. /opt && rm -rf /staged /tmp/libfabric-2.1.0
USER nobody
ENTRYPOINT ["/opt/libfabric/bin/fi_info"]
