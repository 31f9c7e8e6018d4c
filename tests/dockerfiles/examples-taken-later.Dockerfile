# Builds ucx
ARG BASE
FROM $BASE
RUN git clone -b v1.18.0 https://github.com/openucx/ucx /src/ucx && cd /src/ucx \
 && ./configure --prefix=/opt/ucx && make install
COPY greeting.patch /etc/
RUN cp -r /src/ucx/contrib /opt/ucx/examples && rm -r /src/ucx
