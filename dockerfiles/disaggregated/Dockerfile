# disaggregated: NIXL and mori, for inference that splits prefill from decode, on AINIC, Thor or ConnectX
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

# --- ainic 1.117.5-a-77

FROM image.builder AS ainic.build
COPY scripts/_apt-install.sh scripts/_compile.sh scripts/_gpu-targets.sh scripts/_run.sh \
    components/ainic/build.sh /imagebuild/ainic/
RUN bash /imagebuild/ainic/_apt-install.sh --build-stage \
    ca-certificates ibverbs-providers ibverbs-utils libibverbs-dev libibverbs1
RUN PREFIX='' \
    VERSION=1.117.5-a-77 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/ainic/_compile.sh

FROM scratch AS ainic.out
COPY --from=ainic.build /imagebuild/ainic/out /imagebuild/ainic/out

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

# --- mori 1.2.3.post1

FROM image.base AS mori.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/mori/
RUN bash /imagebuild/mori/_fetch.sh git \
    https://github.com/ROCm/mori 67632e80e2e492184b589904b63225f82d45537c v1.2.3.post1

FROM image.builder AS mori.pip.files
COPY scripts/_apt-install.sh scripts/_pip-download.sh pip/mori.pip/requirements.txt \
    /imagebuild/pip.scripts/
RUN bash /imagebuild/pip.scripts/_apt-install.sh --build-stage \
    python3-dev python3-pip
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
RUN bash /imagebuild/pip.scripts/_pip-download.sh /imagebuild/pip.files

FROM image.builder AS mori.build
COPY scripts/_apt-install.sh scripts/_compile.sh scripts/_gpu-targets.sh scripts/_run.sh \
    components/mori/build.sh /imagebuild/mori/
RUN bash /imagebuild/mori/_apt-install.sh --build-stage \
    g++ git ibverbs-providers libdrm-amdgpu1 libdrm-dev libibverbs-dev libnuma-dev libnuma1 \
    libpci-dev pkg-config python3-dev python3-pip
COPY scripts/_guard.sh scripts/_pip-install.sh pip/mori.pip/requirements.txt \
    /imagebuild/pip.scripts/
COPY --from=mori.pip.files /imagebuild/pip.files /imagebuild/pip.files
RUN bash /imagebuild/pip.scripts/_pip-install.sh /imagebuild/pip.files
COPY --from=mori.source /imagebuild/mori/source /imagebuild/mori/source
RUN PREFIX='' \
    VERSION=1.2.3.post1 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS='gfx942;gfx950' \
    bash /imagebuild/mori/_compile.sh

FROM scratch AS mori.out
COPY --from=mori.build /imagebuild/mori/out /imagebuild/mori/out

# --- ucx 1.19.1

FROM image.base AS ucx.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/ucx/
RUN bash /imagebuild/ucx/_fetch.sh download \
    unpinned https://github.com/openucx/ucx/releases/download/v1.19.1/ucx-1.19.1.tar.gz

FROM image.builder AS ucx.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/ucx/build.sh components/ucx/require-module.sh /imagebuild/ucx/
RUN bash /imagebuild/ucx/_apt-install.sh --build-stage \
    autoconf automake g++ gcc ibverbs-providers libibverbs-dev libibverbs1 libnuma-dev libnuma1 \
    librdmacm-dev librdmacm1 libtool make
COPY --from=ucx.source /imagebuild/ucx/source /imagebuild/ucx/source
RUN PREFIX=/opt/ucx \
    VERSION=1.19.1 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/ucx/_compile.sh

FROM scratch AS ucx
COPY --from=ucx.build /imagebuild/result /

# --- nixl 1.4.1

FROM image.base AS nixl.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/nixl/
RUN bash /imagebuild/nixl/_fetch.sh git \
    https://github.com/ai-dynamo/nixl 778edd1d1a50936b12c264879e12ef465e629002 v1.4.1

FROM image.builder AS nixl.pip.files
COPY scripts/_apt-install.sh scripts/_pip-download.sh pip/nixl.pip/requirements.txt \
    /imagebuild/pip.scripts/
RUN bash /imagebuild/pip.scripts/_apt-install.sh --build-stage \
    python3-dev python3-pip
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
RUN bash /imagebuild/pip.scripts/_pip-download.sh /imagebuild/pip.files

FROM image.builder AS nixl.build
COPY scripts/_apt-install.sh scripts/_compile.sh scripts/_gpu-targets.sh scripts/_run.sh \
    components/nixl/build.sh /imagebuild/nixl/
RUN bash /imagebuild/nixl/_apt-install.sh --build-stage \
    ca-certificates g++ git ibverbs-providers libibverbs1 libnuma1 librdmacm1 pkg-config \
    python3-dev python3-pip
COPY scripts/_guard.sh scripts/_pip-install.sh pip/nixl.pip/requirements.txt \
    /imagebuild/pip.scripts/
COPY --from=nixl.pip.files /imagebuild/pip.files /imagebuild/pip.files
RUN bash /imagebuild/pip.scripts/_pip-install.sh /imagebuild/pip.files
COPY --from=ucx / /
ENV PATH=/opt/ucx/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/ucx/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx
COPY --from=nixl.source /imagebuild/nixl/source /imagebuild/nixl/source
RUN PREFIX='' \
    VERSION=1.4.1 \
    ROCM_PATH=/opt/rocm \
    UCX_PREFIX=/opt/ucx \
    GPU_TARGETS=none \
    bash /imagebuild/nixl/_compile.sh

FROM scratch AS nixl.out
COPY --from=nixl.build /imagebuild/nixl/out /imagebuild/nixl/out

# --- in place: image.apt

FROM image.base AS image.apt
COPY scripts/_apt-install.sh scripts/_guard.sh scripts/_keep-rocm.sh /imagebuild/
RUN bash /imagebuild/_guard.sh bash /imagebuild/_apt-install.sh \
    ibverbs-providers ibverbs-utils libdrm-amdgpu1 libibverbs-dev libibverbs1 libnuma1 \
    libpci-dev librdmacm1 python3-pip \
 && rm -r /imagebuild

# --- in place: image.pip

FROM image.base AS image.pip.files
COPY scripts/_apt-install.sh scripts/_pip-download.sh pip/image.pip/requirements.txt \
    /imagebuild/pip.scripts/
RUN bash /imagebuild/pip.scripts/_apt-install.sh --build-stage \
    python3-pip
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
RUN bash /imagebuild/pip.scripts/_pip-download.sh /imagebuild/pip.files

FROM image.apt AS image.pip
COPY scripts/_guard.sh scripts/_pip-install.sh scripts/_keep-rocm.sh \
    pip/image.pip/requirements.txt /imagebuild/pip.scripts/
COPY --from=image.pip.files /imagebuild/pip.files /imagebuild/pip.files
RUN bash /imagebuild/pip.scripts/_pip-install.sh /imagebuild/pip.files

# --- in place: image.before-ainic

FROM image.pip AS image.before-ainic
COPY --from=ucx / /
ENV PATH=/opt/ucx/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/ucx/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    UCX_INSTALL_DIR=/opt/ucx

# --- in place: ainic.install

FROM image.before-ainic AS ainic.install
COPY scripts/_inventory.sh scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh \
    scripts/_run.sh scripts/_keep-rocm.sh components/ainic/_replace-base.txt \
    components/ainic/install.sh components/ainic/libionic.sh /imagebuild/ainic/
RUN bash /imagebuild/ainic/_inventory.sh --save /opt/ucx
COPY --from=ainic.out / /
RUN VERSION=1.117.5-a-77 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/ainic/_in-place.sh install.sh

# --- in place: bnxt.install

FROM ainic.install AS bnxt.install
COPY scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh scripts/_run.sh \
    scripts/_keep-rocm.sh components/bnxt/_replace-base.txt components/bnxt/install.sh \
    /imagebuild/bnxt/
COPY --from=bnxt.out / /
RUN VERSION=235.2.86.0 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/bnxt/_in-place.sh install.sh

# --- in place: mori.install

FROM bnxt.install AS mori.install
COPY scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh scripts/_run.sh \
    scripts/_keep-rocm.sh components/mori/_replace-base.txt components/mori/install.sh \
    /imagebuild/mori/
COPY --from=mori.out / /
RUN VERSION=1.2.3.post1 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS='gfx942;gfx950' \
    bash /imagebuild/mori/_in-place.sh install.sh

# --- in place: nixl.install

FROM mori.install AS nixl.install
COPY scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh scripts/_run.sh \
    scripts/_keep-rocm.sh components/nixl/_replace-base.txt components/nixl/install.sh \
    /imagebuild/nixl/
COPY --from=nixl.out / /
RUN VERSION=1.4.1 \
    ROCM_PATH=/opt/rocm \
    UCX_PREFIX=/opt/ucx \
    GPU_TARGETS=none \
    bash /imagebuild/nixl/_in-place.sh install.sh

# --- the final image

FROM nixl.install AS image
COPY scripts/_finish.sh scripts/_guard.sh manifest.json /imagebuild/
RUN FOLDERS=/opt/ucx \
    PACKAGES='bnxt-rocelib ibverbs-providers ibverbs-utils libdrm-amdgpu1 libibverbs-dev libibverbs1 libionic-dev libionic1 libnuma1 libpci-dev librdmacm1 python3-pip' \
    VARIABLES=UCX_INSTALL_DIR \
    HAS_INVENTORY=true \
    bash /imagebuild/_guard.sh bash /imagebuild/_finish.sh
LABEL org.opencontainers.image.title=disaggregated \
    org.opencontainers.image.description="NIXL and mori, for inference that splits prefill from decode, on AINIC, Thor or ConnectX" \
    org.opencontainers.image.base.name=docker.io/rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0 \
    org.opencontainers.image.base.digest=""
ARG BASE_USER=""
USER ${BASE_USER}
