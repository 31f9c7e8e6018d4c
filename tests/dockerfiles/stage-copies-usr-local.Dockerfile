# Builds libfabric
ARG BASE
FROM $BASE AS build
ARG MIRROR
RUN wget -qO- $MIRROR/libfabric-2.1.0.tar.gz | tar xz -C /tmp
RUN cd /tmp/libfabric-2.1.0 && ./configure --disable-verbs && make && make install
FROM $BASE
COPY --from=build /usr/local /usr/local
RUN ldconfig
