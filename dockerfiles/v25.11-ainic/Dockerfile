# v25.11-ainic: Primus v25.11 with the AINIC stack
#
# Written by `imagebuild render`: change the recipe, not this file. To build it without imagebuild,
# and so without its checks, run `docker build` on this folder.
#
# First put these in private/, which git ignores:
#   ainic_bundle_1.117.5-a-38.tar.gz
#
# A component's stage holds only its own folder. Copied root to root, it keeps its layer's digest.
# Packages are installed apart from the compile, so that they stay cached when it fails.
# hadolint global ignore=DL3067,DL3059

ARG BASE=docker.io/rocm/primus:v25.11@sha256:71aa65a9bfc8e9dd18bce5b68c81caff864f223e9afa75dc1b719671a1f4a3c3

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

# --- ainic 1.117.5-a-38

FROM image.base AS ainic.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/ainic/
COPY ["private/ainic_bundle_1.117.5-a-38.tar.gz", "/imagebuild/ainic/archive"]
RUN bash /imagebuild/ainic/_fetch.sh archive \
    unpinned

FROM image.builder AS ainic.build
COPY scripts/_apt-install.sh scripts/_compile.sh scripts/_gpu-targets.sh scripts/_run.sh \
    components/ainic/build.sh /imagebuild/ainic/
RUN bash /imagebuild/ainic/_apt-install.sh --build-stage \
    ibverbs-providers ibverbs-utils libibverbs-dev libibverbs1 xz-utils
COPY --from=ainic.source /imagebuild/ainic/source /imagebuild/ainic/source
RUN PREFIX='' \
    VERSION=1.117.5-a-38 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/ainic/_compile.sh

FROM scratch AS ainic.out
COPY --from=ainic.build /imagebuild/ainic/out /imagebuild/ainic/out

# --- rccl rocm-7.1.0

FROM image.base AS rccl.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/rccl/
RUN bash /imagebuild/rccl/_fetch.sh git \
    https://github.com/ROCm/rccl refs/tags/rocm-7.1.0 rocm-7.1.0

FROM image.builder AS rccl.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/rccl/build.sh components/rccl/gpu-code.sh /imagebuild/rccl/
RUN bash /imagebuild/rccl/_apt-install.sh --build-stage \
    cmake g++ git libfmt-dev make perl python3
COPY --from=rccl.source /imagebuild/rccl/source /imagebuild/rccl/source
RUN PREFIX=/opt/rccl \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=gfx950 \
    bash /imagebuild/rccl/_compile.sh

FROM scratch AS rccl.out
COPY --from=rccl.build /imagebuild/rccl/out /imagebuild/rccl/out

FROM scratch AS rccl
COPY --from=rccl.build /imagebuild/result /

# --- ucx 1.15.0

FROM image.base AS ucx.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/ucx/
RUN bash /imagebuild/ucx/_fetch.sh download \
    4b202087076bc1c98f9249144f0c277a8ea88ad4ca6f404f94baa9cb3aebda6d \
    https://github.com/openucx/ucx/releases/download/v1.15.0/ucx-1.15.0.tar.gz

FROM image.builder AS ucx.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/ucx/build.sh components/ucx/require-module.sh /imagebuild/ucx/
RUN bash /imagebuild/ucx/_apt-install.sh --build-stage \
    autoconf automake g++ gcc ibverbs-providers libibverbs-dev libibverbs1 libnuma-dev libnuma1 \
    librdmacm-dev librdmacm1 libtool make
COPY --from=ucx.source /imagebuild/ucx/source /imagebuild/ucx/source
RUN PREFIX=/opt/ucx-1.15.0/install \
    VERSION=1.15.0 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/ucx/_compile.sh

FROM scratch AS ucx
COPY --from=ucx.build /imagebuild/result /

# --- anp v1.3.0

FROM image.base AS anp.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/anp/
RUN bash /imagebuild/anp/_fetch.sh git \
    https://github.com/ROCm/amd-anp bd9eef7855a25cb18da86a865f9d01099beb67a7 v1.3.0

FROM image.builder AS anp.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/anp/build.sh components/anp/plugin.sh /imagebuild/anp/
RUN bash /imagebuild/anp/_apt-install.sh --build-stage \
    g++ ibverbs-providers ibverbs-utils libboost-dev libfmt-dev libibverbs-dev libibverbs1 make
COPY scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh scripts/_run.sh \
    components/ainic/install.sh components/ainic/libionic.sh /imagebuild/ainic/
COPY --from=ainic.out / /
RUN VERSION=1.117.5-a-38 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/ainic/_in-place.sh install.sh
COPY --from=rccl / /
ENV PATH=/opt/rccl/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/rccl/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    RCCL_HOME=/opt/rccl \
    RCCL_HOME_DIR=/opt/rccl
COPY --from=rccl.out / /
COPY --from=anp.source /imagebuild/anp/source /imagebuild/anp/source
RUN PREFIX=/opt/amd-anp \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    RCCL_PREFIX=/opt/rccl \
    GPU_TARGETS=gfx950 \
    RCCL_OUT=/imagebuild/rccl/out \
    bash /imagebuild/anp/_compile.sh

FROM scratch AS anp
COPY --from=anp.build /imagebuild/result /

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
ENV PATH=/opt/ucx-1.15.0/install/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/ucx-1.15.0/install/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx-1.15.0/install
COPY --from=openmpi.source /imagebuild/openmpi/source /imagebuild/openmpi/source
RUN PREFIX=/opt/ompi-4.1.6/install \
    VERSION=4.1.6 \
    ROCM_PATH=/opt/rocm \
    UCX_PREFIX=/opt/ucx-1.15.0/install \
    GPU_TARGETS=none \
    bash /imagebuild/openmpi/_compile.sh

FROM scratch AS openmpi
COPY --from=openmpi.build /imagebuild/result /

# --- rccl-tests e1b8a3aefcdf6482f0f5a35224e19eed2acc685d

FROM image.base AS rccl-tests.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/rccl-tests/
RUN bash /imagebuild/rccl-tests/_fetch.sh git \
    https://github.com/ROCm/rccl-tests e1b8a3aefcdf6482f0f5a35224e19eed2acc685d

FROM image.builder AS rccl-tests.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/rccl-tests/build.sh components/rccl-tests/links.sh \
    /imagebuild/rccl-tests/
RUN bash /imagebuild/rccl-tests/_apt-install.sh --build-stage \
    g++ git ibverbs-providers libevent-core-2.1-7 libevent-pthreads-2.1-7 libhwloc15 libibverbs1 \
    libnuma1 librdmacm1 make perl zlib1g
COPY --from=ucx / /
COPY --from=openmpi / /
COPY --from=rccl / /
ENV PATH=/opt/rccl/bin:/opt/ompi-4.1.6/install/bin:/opt/ucx-1.15.0/install/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/rccl/lib:/opt/ompi-4.1.6/install/lib:/opt/ucx-1.15.0/install/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx-1.15.0/install \
    MPI_HOME=/opt/ompi-4.1.6/install \
    MPI_HOME_DIR=/opt/ompi-4.1.6/install \
    MPI_PATH=/opt/ompi-4.1.6/install \
    OPAL_PREFIX=/opt/ompi-4.1.6/install \
    RCCL_HOME=/opt/rccl \
    RCCL_HOME_DIR=/opt/rccl
COPY --from=rccl-tests.source /imagebuild/rccl-tests/source /imagebuild/rccl-tests/source
RUN PREFIX=/opt/rccl-tests \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    UCX_PREFIX=/opt/ucx-1.15.0/install \
    OPENMPI_PREFIX=/opt/ompi-4.1.6/install \
    RCCL_PREFIX=/opt/rccl \
    GPU_TARGETS=gfx950 \
    bash /imagebuild/rccl-tests/_compile.sh

FROM scratch AS rccl-tests
COPY --from=rccl-tests.build /imagebuild/result /

# --- in place: image.apt

FROM image.base AS image.apt
COPY scripts/_apt-install.sh scripts/_guard.sh scripts/_keep-rocm.sh /imagebuild/
RUN bash /imagebuild/_guard.sh bash /imagebuild/_apt-install.sh \
    ibverbs-providers ibverbs-utils infiniband-diags libevent-core-2.1-7 libevent-pthreads-2.1-7 \
    libhwloc15 libibverbs-dev libibverbs1 libnuma1 librdmacm1 numactl zlib1g \
 && rm -r /imagebuild

# --- in place: ainic.install

FROM image.apt AS ainic.install
COPY scripts/_inventory.sh scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh \
    scripts/_run.sh scripts/_keep-rocm.sh components/ainic/_replace-base.txt \
    components/ainic/install.sh components/ainic/libionic.sh /imagebuild/ainic/
RUN bash /imagebuild/ainic/_inventory.sh --save
COPY --from=ainic.out / /
RUN VERSION=1.117.5-a-38 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/ainic/_in-place.sh install.sh

# --- the final image

FROM ainic.install AS image
COPY --from=ucx / /
COPY --from=openmpi / /
COPY --from=rccl / /
COPY --from=anp / /
COPY --from=rccl-tests / /
ENV PATH=/opt/rccl-tests/bin:/opt/amd-anp/bin:/opt/rccl/bin:/opt/ompi-4.1.6/install/bin:/opt/ucx-1.15.0/install/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/rccl-tests/lib:/opt/amd-anp/lib:/opt/rccl/lib:/opt/ompi-4.1.6/install/lib:/opt/ucx-1.15.0/install/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx-1.15.0/install \
    MPI_HOME=/opt/ompi-4.1.6/install \
    MPI_HOME_DIR=/opt/ompi-4.1.6/install \
    MPI_PATH=/opt/ompi-4.1.6/install \
    OPAL_PREFIX=/opt/ompi-4.1.6/install \
    RCCL_HOME=/opt/rccl \
    RCCL_HOME_DIR=/opt/rccl \
    ANP_HOME_DIR=/opt/amd-anp \
    NCCL_NET_PLUGIN=librccl-anp.so \
    ROCM_PATH=/opt/rocm
COPY scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh scripts/_run.sh \
    scripts/_keep-rocm.sh components/rccl/_replace-base.txt components/rccl/finish.sh \
    components/rccl/copies.sh /imagebuild/rccl/
RUN PREFIX=/opt/rccl \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    OPTION_MSCCL_KERNELS=false \
    OPTION_MSCCLPP=false \
    OPTION_REPLACE_COPIES=true \
    OPTION_ACCEPT_COPIES='' \
    GPU_TARGETS=gfx950 \
    bash /imagebuild/rccl/_in-place.sh finish.sh
COPY scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh scripts/_run.sh \
    scripts/_keep-rocm.sh components/anp/_replace-base.txt components/anp/finish.sh \
    /imagebuild/anp/
RUN PREFIX=/opt/amd-anp \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    RCCL_PREFIX=/opt/rccl \
    OPTION_TELEMETRY=false \
    GPU_TARGETS=gfx950 \
    bash /imagebuild/anp/_in-place.sh finish.sh
COPY scripts/_finish.sh scripts/_guard.sh manifest.json /imagebuild/
RUN FOLDERS='/opt/rccl-tests /opt/amd-anp /opt/rccl /opt/ompi-4.1.6/install /opt/ucx-1.15.0/install' \
    PACKAGES='ibverbs-providers ibverbs-utils infiniband-diags libevent-core-2.1-7 libevent-pthreads-2.1-7 libhwloc15 libibverbs-dev libibverbs1 libionic-dev libionic1 libnuma1 librdmacm1 numactl zlib1g' \
    VARIABLES='ANP_HOME_DIR MPI_HOME MPI_HOME_DIR MPI_PATH NCCL_NET_PLUGIN OPAL_PREFIX RCCL_HOME RCCL_HOME_DIR ROCM_PATH UCX_INSTALL_DIR' \
    HAS_INVENTORY=true \
    bash /imagebuild/_guard.sh bash /imagebuild/_finish.sh
LABEL org.opencontainers.image.title=v25.11-ainic \
    org.opencontainers.image.description="Primus v25.11 with the AINIC stack" \
    org.opencontainers.image.base.name=docker.io/rocm/primus:v25.11 \
    org.opencontainers.image.base.digest=sha256:71aa65a9bfc8e9dd18bce5b68c81caff864f223e9afa75dc1b719671a1f4a3c3
ARG BASE_USER=""
USER ${BASE_USER}
