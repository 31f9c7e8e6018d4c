# The ROCm 7 and RCCL of Debian experimental, and the UCX and UCC of Debian unstable, as binaries.
# The compilers stay those of the stable release. The mirror may be a snapshot, whose indexes of these
# two suites expire after a week.
ARG BASE
FROM ${BASE}

ARG MIRROR
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
    build-essential autoconf automake libtool pkg-config flex python3 perl \
    zlib1g-dev libevent-dev libhwloc-dev \
 && printf 'deb [check-valid-until=no] %s %s main\n' "$MIRROR" sid "$MIRROR" experimental \
    >/etc/apt/sources.list.d/newer.list \
 && apt-get update \
 && apt-get install -y --no-install-recommends --target-release experimental \
    hipcc libamdhip64-dev libhsa-runtime-dev librccl-dev libucx-dev ucx-utils libucc-dev ucc-utils \
 && printf 'Package: *\nPin: release a=unstable\nPin-Priority: 100\n' >/etc/apt/preferences.d/newer \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && ln -s "$(dirname "$(find /usr/lib -name ocml.bc -print -quit)")" /usr/lib/rocm-device-libs

ENV HIP_DEVICE_LIB_PATH=/usr/lib/rocm-device-libs

# The headers must be of the same release as the libraries that came with UCX.
RUN apt-get update \
 && apt-get install -y --no-install-recommends --target-release unstable libibverbs-dev librdmacm-dev \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
