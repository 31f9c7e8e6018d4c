# slingshot: MPICH and RCCL over libfabric, for HPE Slingshot
#
# Written by `imagebuild render`: change the recipe, not this file. To build it without imagebuild,
# and so without its checks, run `docker build` on this folder.
#
# A component's stage holds only its own folder. Copied root to root, it keeps its layer's digest.
# Packages are installed apart from the compile, so that they stay cached when it fails.
# hadolint global ignore=DL3067,DL3059

ARG BASE=docker.io/rocm/dev-ubuntu-24.04:7.2-complete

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

# --- cassini-headers 12.0.2

FROM image.base AS cassini-headers.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/cassini-headers/
RUN bash /imagebuild/cassini-headers/_fetch.sh git \
    https://github.com/HewlettPackard/shs-cassini-headers \
    b3f65f01296e4f486bb41fafed7ff6ee686cee8f release/shs-12.0.2

FROM image.builder AS cassini-headers.build
COPY scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh scripts/_run.sh \
    components/cassini-headers/build.sh /imagebuild/cassini-headers/
COPY --from=cassini-headers.source /imagebuild/cassini-headers/source /imagebuild/cassini-headers/source
RUN PREFIX=/opt/cassini-headers \
    VERSION=12.0.2 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/cassini-headers/_compile.sh

FROM scratch AS cassini-headers
COPY --from=cassini-headers.build /imagebuild/result /

# --- cxi-driver 12.0.2

FROM image.base AS cxi-driver.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/cxi-driver/
RUN bash /imagebuild/cxi-driver/_fetch.sh git \
    https://github.com/HewlettPackard/shs-cxi-driver 27f7be52e4b1ee6e8ce0c5674352a60869c02105 \
    release/shs-12.0.2

FROM image.builder AS cxi-driver.build
COPY scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh scripts/_run.sh \
    components/cxi-driver/build.sh /imagebuild/cxi-driver/
COPY --from=cxi-driver.source /imagebuild/cxi-driver/source /imagebuild/cxi-driver/source
RUN PREFIX=/opt/cxi-driver \
    VERSION=12.0.2 \
    ROCM_PATH=/opt/rocm \
    GPU_TARGETS=none \
    bash /imagebuild/cxi-driver/_compile.sh

FROM scratch AS cxi-driver
COPY --from=cxi-driver.build /imagebuild/result /

# --- libcxi 12.0.2

FROM image.base AS libcxi.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/libcxi/
RUN bash /imagebuild/libcxi/_fetch.sh git \
    https://github.com/HewlettPackard/shs-libcxi refs/tags/release/shs-12.0.2 release/shs-12.0.2

FROM image.builder AS libcxi.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/libcxi/build.sh /imagebuild/libcxi/
RUN bash /imagebuild/libcxi/_apt-install.sh --build-stage \
    autoconf automake gcc libconfig-dev libfuse-dev libnl-3-200 libnl-3-dev libnuma-dev libnuma1 \
    libsensors-dev libtool libuv1-dev libyaml-dev make pkg-config python3
COPY --from=cassini-headers / /
COPY --from=cxi-driver / /
ENV PATH=/opt/cxi-driver/bin:/opt/cassini-headers/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/cxi-driver/lib:/opt/cassini-headers/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
COPY --from=libcxi.source /imagebuild/libcxi/source /imagebuild/libcxi/source
RUN PREFIX=/opt/libcxi \
    VERSION=12.0.2 \
    ROCM_PATH=/opt/rocm \
    CASSINI_HEADERS_PREFIX=/opt/cassini-headers \
    CXI_DRIVER_PREFIX=/opt/cxi-driver \
    GPU_TARGETS=none \
    bash /imagebuild/libcxi/_compile.sh

FROM scratch AS libcxi
COPY --from=libcxi.build /imagebuild/result /

# --- libfabric 2.1.0

FROM image.base AS libfabric.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/libfabric/
RUN bash /imagebuild/libfabric/_fetch.sh download \
    unpinned https://github.com/ofiwg/libfabric/releases/download/v2.1.0/libfabric-2.1.0.tar.bz2

FROM image.builder AS libfabric.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/libfabric/build.sh /imagebuild/libfabric/
RUN bash /imagebuild/libfabric/_apt-install.sh --build-stage \
    autoconf automake gcc ibverbs-providers libatomic1 libcurl4 libcurl4-openssl-dev \
    libibverbs-dev libibverbs1 libjson-c-dev libjson-c5 libnl-3-200 libnuma1 librdmacm-dev \
    librdmacm1 libtool make pkg-config
COPY --from=cassini-headers / /
COPY --from=cxi-driver / /
COPY --from=libcxi / /
ENV PATH=/opt/libcxi/bin:/opt/cxi-driver/bin:/opt/cassini-headers/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/libcxi/lib:/opt/cxi-driver/lib:/opt/cassini-headers/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
COPY --from=libfabric.source /imagebuild/libfabric/source /imagebuild/libfabric/source
RUN PREFIX=/opt/libfabric \
    VERSION=2.1.0 \
    ROCM_PATH=/opt/rocm \
    CASSINI_HEADERS_PREFIX=/opt/cassini-headers \
    CXI_DRIVER_PREFIX=/opt/cxi-driver \
    LIBCXI_PREFIX=/opt/libcxi \
    GPU_TARGETS=none \
    bash /imagebuild/libfabric/_compile.sh

FROM scratch AS libfabric
COPY --from=libfabric.build /imagebuild/result /

# --- aws-ofi-nccl 1.21.1

FROM image.base AS aws-ofi-nccl.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/aws-ofi-nccl/
RUN bash /imagebuild/aws-ofi-nccl/_fetch.sh git \
    https://github.com/aws/aws-ofi-nccl refs/tags/v1.21.1 v1.21.1

FROM image.builder AS aws-ofi-nccl.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/aws-ofi-nccl/build.sh components/aws-ofi-nccl/plugin.sh \
    /imagebuild/aws-ofi-nccl/
RUN bash /imagebuild/aws-ofi-nccl/_apt-install.sh --build-stage \
    autoconf automake g++ gcc git ibverbs-providers libatomic1 libcurl4 libhwloc-dev libhwloc15 \
    libibverbs1 libjson-c5 libnl-3-200 libnuma1 librdmacm1 libtool make
COPY --from=cassini-headers / /
COPY --from=cxi-driver / /
COPY --from=libcxi / /
COPY --from=libfabric / /
ENV PATH=/opt/libfabric/bin:/opt/libcxi/bin:/opt/cxi-driver/bin:/opt/cassini-headers/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/libfabric/lib:/opt/libcxi/lib:/opt/cxi-driver/lib:/opt/cassini-headers/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
COPY --from=aws-ofi-nccl.source /imagebuild/aws-ofi-nccl/source /imagebuild/aws-ofi-nccl/source
RUN PREFIX=/opt/aws-ofi-nccl \
    VERSION=1.21.1 \
    ROCM_PATH=/opt/rocm \
    CASSINI_HEADERS_PREFIX=/opt/cassini-headers \
    CXI_DRIVER_PREFIX=/opt/cxi-driver \
    LIBCXI_PREFIX=/opt/libcxi \
    LIBFABRIC_PREFIX=/opt/libfabric \
    GPU_TARGETS=none \
    bash /imagebuild/aws-ofi-nccl/_compile.sh

FROM scratch AS aws-ofi-nccl
COPY --from=aws-ofi-nccl.build /imagebuild/result /

# --- mpich 5.0.1

FROM image.base AS mpich.source
COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/mpich/
RUN bash /imagebuild/mpich/_fetch.sh download \
    unpinned https://www.mpich.org/static/downloads/5.0.1/mpich-5.0.1.tar.gz

FROM image.builder AS mpich.build
COPY scripts/_apt-install.sh scripts/_claim-prefix.sh scripts/_compile.sh scripts/_gpu-targets.sh \
    scripts/_run.sh components/mpich/build.sh components/mpich/exchange.c \
    components/mpich/loads-from.sh /imagebuild/mpich/
RUN bash /imagebuild/mpich/_apt-install.sh --build-stage \
    autoconf automake g++ gcc ibverbs-providers libatomic1 libcurl4 libhwloc-dev libhwloc15 \
    libibverbs1 libjson-c5 libnl-3-200 libnuma1 librdmacm1 libtool make perl pkg-config python3
COPY --from=cassini-headers / /
COPY --from=cxi-driver / /
COPY --from=libcxi / /
COPY --from=libfabric / /
ENV PATH=/opt/libfabric/bin:/opt/libcxi/bin:/opt/cxi-driver/bin:/opt/cassini-headers/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/libfabric/lib:/opt/libcxi/lib:/opt/cxi-driver/lib:/opt/cassini-headers/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
COPY --from=mpich.source /imagebuild/mpich/source /imagebuild/mpich/source
RUN PREFIX=/opt/mpich \
    VERSION=5.0.1 \
    ROCM_PATH=/opt/rocm \
    CASSINI_HEADERS_PREFIX=/opt/cassini-headers \
    CXI_DRIVER_PREFIX=/opt/cxi-driver \
    LIBCXI_PREFIX=/opt/libcxi \
    LIBFABRIC_PREFIX=/opt/libfabric \
    GPU_TARGETS=gfx90a \
    bash /imagebuild/mpich/_compile.sh

FROM scratch AS mpich
COPY --from=mpich.build /imagebuild/result /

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
    g++ git ibverbs-providers libatomic1 libcurl4 libhwloc15 libibverbs1 libjson-c5 libnl-3-200 \
    libnuma1 librdmacm1 make perl
COPY --from=cassini-headers / /
COPY --from=cxi-driver / /
COPY --from=libcxi / /
COPY --from=libfabric / /
COPY --from=mpich / /
ENV PATH=/opt/mpich/bin:/opt/libfabric/bin:/opt/libcxi/bin:/opt/cxi-driver/bin:/opt/cassini-headers/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/mpich/lib:/opt/libfabric/lib:/opt/libcxi/lib:/opt/cxi-driver/lib:/opt/cassini-headers/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    MPI_HOME=/opt/mpich \
    MPI_HOME_DIR=/opt/mpich \
    MPI_PATH=/opt/mpich \
    RCCL_HOME=/opt/rocm \
    RCCL_HOME_DIR=/opt/rocm
COPY --from=rccl-tests.source /imagebuild/rccl-tests/source /imagebuild/rccl-tests/source
RUN PREFIX=/opt/rccl-tests \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    CASSINI_HEADERS_PREFIX=/opt/cassini-headers \
    CXI_DRIVER_PREFIX=/opt/cxi-driver \
    LIBCXI_PREFIX=/opt/libcxi \
    LIBFABRIC_PREFIX=/opt/libfabric \
    MPICH_PREFIX=/opt/mpich \
    RCCL_PREFIX=/opt/rocm \
    GPU_TARGETS=gfx90a \
    bash /imagebuild/rccl-tests/_compile.sh projects/rccl-tests

FROM scratch AS rccl-tests
COPY --from=rccl-tests.build /imagebuild/result /

# --- in place: image.apt

FROM image.base AS image.apt
COPY scripts/_apt-install.sh scripts/_guard.sh scripts/_keep-rocm.sh /imagebuild/
RUN bash /imagebuild/_guard.sh bash /imagebuild/_apt-install.sh \
    ibverbs-providers libatomic1 libcurl4 libhwloc15 libibverbs1 libjson-c5 libnl-3-200 libnuma1 \
    librdmacm1 \
 && rm -r /imagebuild

# --- the final image

FROM image.apt AS image
COPY --from=cassini-headers / /
COPY --from=cxi-driver / /
COPY --from=libcxi / /
COPY --from=libfabric / /
COPY --from=mpich / /
COPY --from=aws-ofi-nccl / /
COPY --from=rccl-tests / /
ENV PATH=/opt/rccl-tests/bin:/opt/aws-ofi-nccl/bin:/opt/mpich/bin:/opt/libfabric/bin:/opt/libcxi/bin:/opt/cxi-driver/bin:/opt/cassini-headers/bin${PATH:+:$PATH} \
    LD_LIBRARY_PATH=/opt/rccl-tests/lib:/opt/aws-ofi-nccl/lib:/opt/mpich/lib:/opt/libfabric/lib:/opt/libcxi/lib:/opt/cxi-driver/lib:/opt/cassini-headers/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    MPI_HOME=/opt/mpich \
    MPI_HOME_DIR=/opt/mpich \
    MPI_PATH=/opt/mpich \
    RCCL_HOME=/opt/rocm \
    RCCL_HOME_DIR=/opt/rocm \
    NCCL_NET_PLUGIN=librccl-net.so
COPY scripts/_inventory.sh scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh \
    scripts/_run.sh scripts/_keep-rocm.sh components/rccl/_replace-base.txt \
    components/rccl/finish.sh components/rccl/copies.sh /imagebuild/rccl/
RUN bash /imagebuild/rccl/_inventory.sh --save /opt/cassini-headers /opt/cxi-driver /opt/libcxi /opt/libfabric /opt/mpich /opt/aws-ofi-nccl /opt/rccl-tests
RUN PREFIX=/opt/rocm \
    VERSION='' \
    ROCM_PATH=/opt/rocm \
    OPTION_MSCCL_KERNELS=true \
    OPTION_MSCCLPP=false \
    OPTION_REPLACE_COPIES=false \
    OPTION_ACCEPT_COPIES='' \
    GPU_TARGETS=gfx90a \
    bash /imagebuild/rccl/_in-place.sh finish.sh
COPY scripts/_gpu-targets.sh scripts/_guard.sh scripts/_in-place.sh scripts/_run.sh \
    scripts/_keep-rocm.sh components/aws-ofi-nccl/_replace-base.txt \
    components/aws-ofi-nccl/finish.sh /imagebuild/aws-ofi-nccl/
RUN PREFIX=/opt/aws-ofi-nccl \
    VERSION=1.21.1 \
    ROCM_PATH=/opt/rocm \
    CASSINI_HEADERS_PREFIX=/opt/cassini-headers \
    CXI_DRIVER_PREFIX=/opt/cxi-driver \
    LIBCXI_PREFIX=/opt/libcxi \
    LIBFABRIC_PREFIX=/opt/libfabric \
    OPTION_PLATFORM_AWS=false \
    OPTION_TRACE=false \
    GPU_TARGETS=none \
    bash /imagebuild/aws-ofi-nccl/_in-place.sh finish.sh
COPY scripts/_finish.sh scripts/_guard.sh manifest.json /imagebuild/
RUN FOLDERS='/opt/rccl-tests /opt/aws-ofi-nccl /opt/mpich /opt/libfabric /opt/libcxi /opt/cxi-driver /opt/cassini-headers' \
    PACKAGES='ibverbs-providers libatomic1 libcurl4 libhwloc15 libibverbs1 libjson-c5 libnl-3-200 libnuma1 librdmacm1' \
    VARIABLES='MPI_HOME MPI_HOME_DIR MPI_PATH NCCL_NET_PLUGIN RCCL_HOME RCCL_HOME_DIR' \
    HAS_INVENTORY=true \
    bash /imagebuild/_guard.sh bash /imagebuild/_finish.sh
LABEL org.opencontainers.image.title=slingshot \
    org.opencontainers.image.description="MPICH and RCCL over libfabric, for HPE Slingshot" \
    org.opencontainers.image.base.name=docker.io/rocm/dev-ubuntu-24.04:7.2-complete \
    org.opencontainers.image.base.digest=""
ARG BASE_USER=""
USER ${BASE_USER}
