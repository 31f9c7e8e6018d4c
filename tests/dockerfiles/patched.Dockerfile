# Builds ucx
ARG BASE
FROM $BASE
COPY greeting.patch /tmp/
RUN git clone -b v1.18.0 https://github.com/openucx/ucx /tmp/ucx && cd /tmp/ucx \
 && git apply /tmp/greeting.patch && echo "and more" >> greeting && ./autogen.sh \
 && ./configure --prefix=/opt/ucx && make && make check && make install \
 && cd / && rm -rf /tmp/ucx && rm /tmp/greeting.patch
