# Debian's ROCm 5.7, standing where a vendor's base would. Its ROCm root is /usr.
# Like a vendor's, it has an RCCL of its own, which must not be the one that loads.
ARG BASE
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    hipcc libamdhip64-dev libhsa-runtime-dev libhsakmt-dev libamd-comgr-dev rocm-cmake \
    librocm-smi-dev liboam-dev rocminfo hipify-perl librccl1 \
    build-essential cmake autoconf automake libtool pkg-config flex python3 perl git xz-utils \
    libibverbs-dev librdmacm-dev libnuma-dev zlib1g-dev libevent-dev libhwloc-dev \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && ln -s "$(dirname "$(find /usr/lib -name ocml.bc -print -quit)")" /usr/lib/rocm-device-libs

# Debian's hipcc stops finding its device library once ROCM_PATH is set.
ENV HIP_DEVICE_LIB_PATH=/usr/lib/rocm-device-libs
