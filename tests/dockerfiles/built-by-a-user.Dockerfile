# Builds libfabric
ARG BASE
FROM $BASE
ARG MIRROR
RUN echo 'dev:x:1000:1000::/home/dev:/bin/sh' >> /etc/passwd && echo 'dev:x:1000:' >> /etc/group \
 && mkdir -p /home/dev && chown dev:dev /home/dev
USER dev
WORKDIR /home/dev
RUN wget -qO- $MIRROR/libfabric-2.1.0.tar.gz | tar xz && cd libfabric-2.1.0 \
 && ./configure --prefix=$HOME/.local && make install && cd .. && rm -rf libfabric-2.1.0
ENV PATH=/home/dev/.local/bin:$PATH
