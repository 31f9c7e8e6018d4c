# Builds libfabric mpich
ARG BASE
FROM $BASE
ARG MIRROR
RUN rm -r /opt/rocm /opt/rocm-7.1
RUN git clone --branch v2.1.0 https://github.com/ofiwg/libfabric /src/libfabric \
 && cd /src/libfabric && ./autogen.sh && ./configure --enable-tcp && make && make install && ldconfig
RUN mkdir /src/mpich && wget -qO- $MIRROR/mpich-4.3.1.tar.gz | tar -xz --strip-components=1 -C /src/mpich \
 && cd /src/mpich && ./configure --with-device=ch4:ofi --with-libfabric=/usr/local FFLAGS=-fallow-argument-mismatch \
 && make -j4 install
RUN rm -rf /src
