# Compilers, and an apt whose only source is a folder of real packages: tests reach no mirror.
ARG DEBIAN
FROM ${DEBIAN}
RUN export DEBIAN_FRONTEND=noninteractive \
 && printf 'path-exclude=/usr/%s/*\n' include/boost include/c++ share/cmake-*/Help >/etc/dpkg/dpkg.cfg.d/tests \
 && echo 'path-include=/usr/include/boost/version.hpp' >>/etc/dpkg/dpkg.cfg.d/tests \
 && apt-get update \
 && apt-get install -y --no-install-recommends gcc g++ make cmake git curl ca-certificates patch xz-utils \
    autoconf automake libtool flex pkg-config python3 dpkg-dev \
    libibverbs-dev librdmacm-dev libnuma-dev libevent-dev libhwloc-dev zlib1g-dev \
 && apt-get clean \
 && apt-get install -y --no-install-recommends --download-only hello numactl ibverbs-utils \
    infiniband-diags libboost-dev libfmt-dev jq kmod initramfs-tools gpg gpg-agent ccache \
 && mkdir /srv/apt && mv /var/cache/apt/archives/*.deb /srv/apt \
 && cd /srv/apt && dpkg-scanpackages . >Packages \
 && rm -rf /var/lib/apt/lists/* /etc/apt/sources.list.d/* \
 && echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list
