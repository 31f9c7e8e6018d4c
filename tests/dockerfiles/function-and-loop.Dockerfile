# Builds ucx libfabric
ARG BASE
FROM $BASE
RUN for repo in openucx/ucx; do git clone https://github.com/$repo /src/$(basename $repo); done \
 && cd /src/ucx && ./configure --prefix=/opt/ucx && make install
RUN git clone -q https://github.com/ofiwg/libfabric /src/ofi && cd /src/ofi && git checkout -q -b mine v2.1.0 \
 && test -x configure || ./autogen.sh; ./configure --prefix=/opt/ofi && make install; rm -rf /src
