#!/usr/bin/env bash
# Turns unpacked packages into installed ones, in the order that debootstrap uses.
export DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin

mkdir -p /var/lib/dpkg /etc/apt/sources.list.d
touch /var/lib/dpkg/status
ln -s mawk /usr/bin/awk
for package in base-passwd base-files dpkg libc6 perl-base; do
    dpkg --force-depends --install "/debs/$package.deb"
done
rm /usr/bin/awk
dpkg --force-depends --install /debs/mawk.deb /debs/debconf.deb
dpkg --force-depends --unpack /debs/*.deb
dpkg --force-depends --force-configure-any --configure --pending

# Every build step's changes are found by walking the image, so fewer files make all of them faster.
for folder in doc info locale man; do
    echo "path-exclude=/usr/share/$folder/*" >>/etc/dpkg/dpkg.cfg.d/slim
    rm -rf "/usr/share/${folder:?}"/*
done
echo force-unsafe-io >>/etc/dpkg/dpkg.cfg.d/slim
echo 'Acquire::Languages "none";' >/etc/apt/apt.conf.d/no-languages
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d

echo "deb $MIRROR $SUITE main" >/etc/apt/sources.list
rm -rf /debs
