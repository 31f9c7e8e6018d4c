# Builds ucx ucc
ARG BASE
FROM $BASE AS build
RUN git clone -b v1.18.0 https://github.com/openucx/ucx /ucx && cd /ucx && ./autogen.sh \
 && ./configure --prefix=/opt/ucx && make install-strip
RUN git clone -b v1.3.0 https://github.com/openucx/ucc /ucc && cd /ucc && ./autogen.sh \
 && ./configure --prefix=/opt/ucc --with-ucx=/opt/ucx && make install
FROM $BASE
COPY --from=build /opt/ucx /opt/ucx
COPY --from=build /opt/ucc /opt/ucc
ENV PATH=/opt/ucc/bin:$PATH
