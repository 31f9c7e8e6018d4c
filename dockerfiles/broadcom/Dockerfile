# broadcom: PyTorch for Broadcom Thor NICs, with MPI and the programs that test a cluster
#
# Written by `imagebuild render`: change the recipe, not this file. To build it without imagebuild,
# and so without its checks, run `docker build` on this folder.
#
# A component's stage holds only its own folder. Copied root to root, it keeps its layer's digest.
# Packages are installed apart from the compile, so that they stay cached when it fails.
# hadolint global ignore=DL3067,DL3059

ARG BASE=docker.io/rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0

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

# --- bnxt 235.2.86.0

FROM image.builder AS bnxt.build
COPY scripts/_apt-install.sh scripts/_compile.sh scripts/_gpu-targets.sh scripts/_run.sh \
    components/bnxt/build.sh /imagebuild/bnxt/
RUN bash /imagebuild/bnxt/_apt-install.sh --build-stage \
    ca-certificates ibverbs-providers ibverbs-utils libibverbs1
RUN PREFIX='' \
    VERSION=235.2.86.0 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/bnxt/_compile.sh

FROM scratch AS bnxt.out
COPY --from=bnxt.build /imagebuild/bnxt/out /imagebuild/bnxt/out

# --- perftest 26.07.8

FROM image.base AS perftest.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/perftest/
RUN bash /imagebuild/perftest/_fetch.sh git \
    https://github.com/linux-rdma/perftest refs/tags/26.07.8 26.07.8

FROM image.builder AS perftest.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/perftest/build.sh /imagebuild/perftest/
RUN bash /imagebuild/perftest/_apt-install.sh --build-stage \
    autoconf automake gcc ibverbs-providers libibumad-dev libibumad3 libibverbs-dev libibverbs1 \
    libpci-dev libpci3 librdmacm-dev librdmacm1 libtool make
COPY --from=perftest.source /imagebuild/perftest/source /imagebuild/perftest/source
RUN PREFIX=/opt/perftest \
    VERSION=26.07.8 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/perftest/_compile.sh

FROM scratch AS perftest
COPY --from=perftest.build /imagebuild/result /

# --- ucx 1.18.0

FROM image.base AS ucx.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/ucx/
RUN bash /imagebuild/ucx/_fetch.sh download \
    fa75070f5fa7442731b4ef5fc9549391e147ed3d859afeb1dad2d4513b39dc33 \
    https://github.com/openucx/ucx/releases/download/v1.18.0/ucx-1.18.0.tar.gz

FROM image.builder AS ucx.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/ucx/build.sh components/ucx/require-module.sh /imagebuild/ucx/
RUN bash /imagebuild/ucx/_apt-install.sh --build-stage \
    autoconf automake g++ gcc ibverbs-providers libibverbs-dev libibverbs1 libnuma-dev libnuma1 \
    librdmacm-dev librdmacm1 libtool make
COPY --from=ucx.source /imagebuild/ucx/source /imagebuild/ucx/source
RUN PREFIX=/opt/ucx \
    VERSION=1.18.0 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/ucx/_compile.sh

FROM scratch AS ucx
COPY --from=ucx.build /imagebuild/result /

# --- openmpi 4.1.6

FROM image.base AS openmpi.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/openmpi/
RUN bash /imagebuild/openmpi/_fetch.sh download \
    44da277b8cdc234e71c62473305a09d63f4dcca292ca40335aab7c4bf0e6a566 \
    https://download.open-mpi.org/release/open-mpi/v4.1/openmpi-4.1.6.tar.gz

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
    VERSION=4.1.6 \
    ROCM_PATH=/opt/rocm \
    UCX_PREFIX=/opt/ucx \
    GPU_TARGETS=none \
    bash /imagebuild/openmpi/_compile.sh

FROM scratch AS openmpi
COPY --from=openmpi.build /imagebuild/result /

# --- rccl-tests 78968d60dbec47761ac398b5f26bb4e0ccb4db53

FROM image.base AS rccl-tests.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/rccl-tests/
RUN SUBDIR=projects/rccl-tests bash /imagebuild/rccl-tests/_fetch.sh git \
    https://github.com/ROCm/rocm-systems 78968d60dbec47761ac398b5f26bb4e0ccb4db53

FROM image.builder AS rccl-tests.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/rccl-tests/build.sh components/rccl-tests/links.sh \
    /imagebuild/rccl-tests/
RUN bash /imagebuild/rccl-tests/_apt-install.sh --build-stage \
    g++ git ibverbs-providers libevent-core-2.1-7 libevent-pthreads-2.1-7 libhwloc15 libibverbs1 \
    libnuma1 librdmacm1 make perl zlib1g
COPY --from=ucx / /
COPY --from=openmpi / /
ENV PATH=/opt/openmpi/bin:/opt/ucx/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/openmpi/lib:/opt/ucx/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx \
    MPI_HOME=/opt/openmpi \
    MPI_HOME_DIR=/opt/openmpi \
    MPI_PATH=/opt/openmpi \
    OPAL_PREFIX=/opt/openmpi \
    RCCL_HOME=/opt/rocm \
    RCCL_HOME_DIR=/opt/rocm
COPY --from=rccl-tests.source /imagebuild/rccl-tests/source /imagebuild/rccl-tests/source
RUN PREFIX=/opt/rccl-tests \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    UCX_PREFIX=/opt/ucx \
    OPENMPI_PREFIX=/opt/openmpi \
    RCCL_PREFIX=/opt/rocm \
    GPU_TARGETS='gfx942;gfx950' \
    bash /imagebuild/rccl-tests/_compile.sh projects/rccl-tests

FROM scratch AS rccl-tests
COPY --from=rccl-tests.build /imagebuild/result /

# --- in place: image.apt

FROM image.base AS image.apt
COPY scripts/_apt-install.sh scripts/_guard.sh scripts/_keep-rocm.sh /imagebuild/
RUN bash /imagebuild/_guard.sh bash /imagebuild/_apt-install.sh \
    ibverbs-providers ibverbs-utils libevent-core-2.1-7 libevent-pthreads-2.1-7 libhwloc15 \
    libibumad3 libibverbs1 libnuma1 libpci3 librdmacm1 zlib1g \
 && rm -r /imagebuild

# --- in place: image.before-bnxt

FROM image.apt AS image.before-bnxt
COPY --from=ucx / /
COPY --from=openmpi / /
COPY --from=perftest / /
COPY --from=rccl-tests / /
ENV PATH=/opt/rccl-tests/bin:/opt/perftest/bin:/opt/openmpi/bin:/opt/ucx/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/rccl-tests/lib:/opt/perftest/lib:/opt/openmpi/lib:/opt/ucx/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx \
    MPI_HOME=/opt/openmpi \
    MPI_HOME_DIR=/opt/openmpi \
    MPI_PATH=/opt/openmpi \
    OPAL_PREFIX=/opt/openmpi \
    RCCL_HOME=/opt/rocm \
    RCCL_HOME_DIR=/opt/rocm

# --- in place: bnxt.install

FROM image.before-bnxt AS bnxt.install
COPY scripts/_inventory.sh scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh \
    scripts/_run.sh scripts/_keep-rocm.sh components/bnxt/_replace-base.txt \
    components/bnxt/install.sh /imagebuild/bnxt/
RUN bash /imagebuild/bnxt/_inventory.sh --save /opt/ucx /opt/openmpi /opt/perftest /opt/rccl-tests
COPY --from=bnxt.out / /
RUN VERSION=235.2.86.0 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/bnxt/_in-place.sh install.sh

# --- the final image

FROM bnxt.install AS image
COPY scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh scripts/_run.sh \
    scripts/_keep-rocm.sh components/rccl/_replace-base.txt components/rccl/finish.sh \
    components/rccl/copies.sh /imagebuild/rccl/
RUN PREFIX=/opt/rocm \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    OPTION_MSCCL_KERNELS=true \
    OPTION_MSCCLPP=false \
    OPTION_REPLACE_COPIES=true \
    OPTION_ACCEPT_COPIES='' \
    GPU_TARGETS='gfx942;gfx950' \
    bash /imagebuild/rccl/_in-place.sh finish.sh
COPY scripts/_finish.sh scripts/_guard.sh manifest.json /imagebuild/
RUN FOLDERS='/opt/rccl-tests /opt/perftest /opt/openmpi /opt/ucx' \
    PACKAGES='bnxt-rocelib ibverbs-providers ibverbs-utils libevent-core-2.1-7 libevent-pthreads-2.1-7 libhwloc15 libibumad3 libibverbs1 libnuma1 libpci3 librdmacm1 zlib1g' \
    VARIABLES='MPI_HOME MPI_HOME_DIR MPI_PATH OPAL_PREFIX RCCL_HOME RCCL_HOME_DIR UCX_INSTALL_DIR' \
    HAS_INVENTORY=true \
    bash /imagebuild/_guard.sh bash /imagebuild/_finish.sh
LABEL org.opencontainers.image.title=broadcom \
    org.opencontainers.image.description="PyTorch for Broadcom Thor NICs, with MPI and the programs that test a cluster" \
    org.opencontainers.image.base.name=docker.io/rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0 \
    org.opencontainers.image.base.digest=""
ARG BASE_USER=""
USER ${BASE_USER}
