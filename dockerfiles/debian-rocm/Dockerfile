# debian-rocm: UCX, Open MPI and RCCL on Debian's ROCm packages
#
# Written by `imagebuild render`: change the recipe, not this file. To build it without imagebuild,
# and so without its checks, run `docker build` on this folder.
#
# First put these in private/, which git ignores:
#   rccl_5.4.3.orig.tar.gz
#   ucx_1.13.1.orig.tar.xz
#   openmpi_4.1.4.orig.tar.xz
#
# A component's stage holds only its own folder. Copied root to root, it keeps its layer's digest.
# Packages are installed apart from the compile, so that they stay cached when it fails.
# hadolint global ignore=DL3067,DL3059

ARG BASE=imagebuild.local/debian-rocm-base:trixie

# hadolint ignore=DL3006
FROM ${BASE} AS image.vendor
# A Dockerfile cannot read the base's user, and must name it to give it back at the end.
ARG BASE_USER=""
RUN [ "$(id -u)" = 0 ] || [ -n "$BASE_USER" ] \
 || { echo "The base runs as $(id -u). Pass --build-arg BASE_USER=$(id -u)" >&2; exit 1; }

FROM image.vendor AS image.base
# hadolint ignore=DL3002
USER 0

FROM image.base AS image.builder
ARG JOBS=""
ENV JOBS=${JOBS}

# --- rccl 5.4.3

FROM image.base AS rccl.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/rccl/
COPY ["private/rccl_5.4.3.orig.tar.gz", "/imagebuild/rccl/archive"]
RUN bash /imagebuild/rccl/_fetch.sh archive \
    a2524f602bd7b3b6afeb8ba9aff660216ee807fa836e46442d068b5ed5f51a4d

FROM image.builder AS rccl.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/rccl/build.sh components/rccl/gpu-code.sh /imagebuild/rccl/
RUN bash /imagebuild/rccl/_apt-install.sh --build-stage \
    cmake g++ git make perl python3
COPY --from=rccl.source /imagebuild/rccl/source /imagebuild/rccl/source
RUN PREFIX=/opt/rccl \
    VERSION=5.4.3 \
    ROCM_PATH=/usr \
    GPU_TARGETS=gfx90a \
    bash /imagebuild/rccl/_compile.sh

FROM scratch AS rccl.out
COPY --from=rccl.build /imagebuild/rccl/out /imagebuild/rccl/out

FROM scratch AS rccl
COPY --from=rccl.build /imagebuild/result /

# --- ucx 1.13.1

FROM image.base AS ucx.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/ucx/
COPY components/ucx/patches/001-ucx-1.13.1-debian-folder.patch \
    components/ucx/patches/002-ucx-1.13.1-gcc-14.patch /imagebuild/ucx/patches/
COPY ["private/ucx_1.13.1.orig.tar.xz", "/imagebuild/ucx/archive"]
RUN bash /imagebuild/ucx/_fetch.sh archive \
    1a88e09ca1b406c046a469c2ae271d2c330050b5664c0bcd9890e26c6ef09f3c

FROM image.builder AS ucx.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/ucx/build.sh components/ucx/require-module.sh /imagebuild/ucx/
RUN bash /imagebuild/ucx/_apt-install.sh --build-stage \
    autoconf automake g++ gcc ibverbs-providers libibverbs-dev libibverbs1 libnuma-dev libnuma1 \
    librdmacm-dev librdmacm1 libtool make
COPY --from=ucx.source /imagebuild/ucx/source /imagebuild/ucx/source
RUN PREFIX=/opt/ucx \
    VERSION=1.13.1 \
    ROCM_PATH=/usr \
    GPU_TARGETS=none \
    bash /imagebuild/ucx/_compile.sh

FROM scratch AS ucx
COPY --from=ucx.build /imagebuild/result /

# --- openmpi 4.1.4

FROM image.base AS openmpi.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/openmpi/
COPY ["private/openmpi_4.1.4.orig.tar.xz", "/imagebuild/openmpi/archive"]
RUN bash /imagebuild/openmpi/_fetch.sh archive \
    ddaee7dbdb01eb4fab1fda5b5e03e8bbff026711806c095c1f39bb410f99f263

FROM image.builder AS openmpi.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/openmpi/build.sh components/openmpi/exchange.c \
    components/openmpi/uses-ucx.sh /imagebuild/openmpi/
RUN bash /imagebuild/openmpi/_apt-install.sh --build-stage \
    autoconf automake flex g++ gcc ibverbs-providers libevent-core-2.1-7 libevent-dev \
    libevent-pthreads-2.1-7 libhwloc-dev libhwloc15 libibverbs1 libnuma1 librdmacm1 libtool make \
    perl pkg-config python3 zlib1g zlib1g-dev
COPY --from=ucx / /
ENV PATH=/opt/ucx/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/ucx/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx
COPY --from=openmpi.source /imagebuild/openmpi/source /imagebuild/openmpi/source
RUN PREFIX=/opt/openmpi \
    VERSION=4.1.4 \
    ROCM_PATH=/usr \
    UCX_PREFIX=/opt/ucx \
    GPU_TARGETS=none \
    bash /imagebuild/openmpi/_compile.sh

FROM scratch AS openmpi
COPY --from=openmpi.build /imagebuild/result /

# --- probe

FROM image.builder AS probe.build
COPY scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh scripts/_run.sh \
    components/probe/build.sh components/probe/probe.cpp /imagebuild/probe/
COPY --from=rccl / /
ENV PATH=/opt/rccl/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/rccl/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    RCCL_HOME=/opt/rccl \
    RCCL_HOME_DIR=/opt/rccl
RUN PREFIX=/opt/rccl-probe \
    VERSION='' \
    ROCM_PATH=/usr \
    RCCL_PREFIX=/opt/rccl \
    GPU_TARGETS=gfx90a \
    bash /imagebuild/probe/_compile.sh

FROM scratch AS probe
COPY --from=probe.build /imagebuild/result /

# --- in place: image.apt

FROM image.base AS image.apt
COPY scripts/_apt-install.sh scripts/_guard.sh scripts/_keep-rocm.sh /imagebuild/
RUN bash /imagebuild/_guard.sh bash /imagebuild/_apt-install.sh \
    ibverbs-providers libevent-core-2.1-7 libevent-pthreads-2.1-7 libhwloc15 libibverbs1 \
    libnuma1 librdmacm1 zlib1g \
 && rm -r /imagebuild

# --- the final image

FROM image.apt AS image
COPY --from=ucx / /
COPY --from=openmpi / /
COPY --from=rccl / /
COPY --from=probe / /
ENV PATH=/opt/rccl-probe/bin:/opt/rccl/bin:/opt/openmpi/bin:/opt/ucx/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/rccl-probe/lib:/opt/rccl/lib:/opt/openmpi/lib:/opt/ucx/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx \
    MPI_HOME=/opt/openmpi \
    MPI_HOME_DIR=/opt/openmpi \
    MPI_PATH=/opt/openmpi \
    OPAL_PREFIX=/opt/openmpi \
    RCCL_HOME=/opt/rccl \
    RCCL_HOME_DIR=/opt/rccl
COPY scripts/_inventory.sh scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh \
    scripts/_run.sh scripts/_keep-rocm.sh components/rccl/_replace-base.txt \
    components/rccl/finish.sh components/rccl/copies.sh /imagebuild/rccl/
RUN bash /imagebuild/rccl/_inventory.sh --save /opt/ucx /opt/openmpi /opt/rccl /opt/rccl-probe
RUN PREFIX=/opt/rccl \
    VERSION=5.4.3 \
    ROCM_PATH=/usr \
    OPTION_MSCCL_KERNELS=true \
    OPTION_MSCCLPP=false \
    OPTION_REPLACE_COPIES=true \
    OPTION_ACCEPT_COPIES='' \
    GPU_TARGETS=gfx90a \
    bash /imagebuild/rccl/_in-place.sh finish.sh
COPY scripts/_finish.sh scripts/_guard.sh manifest.json /imagebuild/
RUN FOLDERS='/opt/rccl-probe /opt/rccl /opt/openmpi /opt/ucx' \
    PACKAGES='ibverbs-providers libevent-core-2.1-7 libevent-pthreads-2.1-7 libhwloc15 libibverbs1 libnuma1 librdmacm1 zlib1g' \
    VARIABLES='MPI_HOME MPI_HOME_DIR MPI_PATH OPAL_PREFIX RCCL_HOME RCCL_HOME_DIR UCX_INSTALL_DIR' \
    HAS_INVENTORY=true \
    bash /imagebuild/_guard.sh bash /imagebuild/_finish.sh
LABEL org.opencontainers.image.title=debian-rocm \
    org.opencontainers.image.description="UCX, Open MPI and RCCL on Debian's ROCm packages" \
    org.opencontainers.image.base.name=imagebuild.local/debian-rocm-base:trixie \
    org.opencontainers.image.base.digest=""
ARG BASE_USER=""
USER ${BASE_USER}
