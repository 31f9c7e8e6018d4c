# A base for one run: MARK keeps out what other runs have cached. Every contender gets ccache.
ARG PARENT
FROM ${PARENT}
ARG GCC=14
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ccache make libc6-dev "gcc-$GCC" \
 && ln -sf "gcc-$GCC" /usr/bin/gcc && update-ccache-symlinks && test -L /usr/lib/ccache/gcc \
 && rm -rf /var/lib/apt/lists/*
ARG MARK
RUN echo "$MARK" >/etc/benchmark
LABEL imagebuild.benchmark=true
