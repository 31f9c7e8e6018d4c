# The compilers of the quick demo. It also holds the registry that the demo pushes to.
ARG BASE
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    gcc libc6-dev make cmake pkgconf python3-minimal libpci-dev docker-registry \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && printf 'version: 0.1\nstorage:\n  filesystem: {rootdirectory: /data}\n' >/etc/registry.yml
