# Builds ucx ucc
ARG BASE
FROM $BASE
SHELL ["/bin/bash", "-eo", "pipefail", "-c"]
ARG WITH_ROCM=yes
RUN git clone https://github.com/openucx/ucx.git && pushd ucx && git checkout v1.18.0 \
 && git submodule update --init --recursive && ./autogen.sh \
 && if [[ $WITH_ROCM == yes ]]; then rocm=--with-rocm=/opt/rocm; else rocm=--without-rocm; fi \
 && ./configure --prefix=/usr $rocm --enable-{mt,cma} && make -j && make install && popd && rm -rf ucx
RUN export CFLAGS=-Wno-error && git clone https://github.com/openucx/ucc.git && pushd ucc \
 && ./autogen.sh && ./configure --prefix=/usr --with-ucx=/usr && make -j && make install \
 && popd && rm -rf ucc
