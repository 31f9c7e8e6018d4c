# Builds ucx
ARG BASE
FROM $BASE
WORKDIR /home/src
RUN git clone https://github.com/openucx/ucx.git
WORKDIR ucx
RUN git checkout v1.18.0
RUN ./autogen.sh
WORKDIR build
RUN ../configure --prefix=/home/ucx --enable-mt
ENV V=1
RUN sudo make
RUN sudo make install
WORKDIR /home
RUN ucx/bin/ucx_info > /etc/ucx-version
