#!/usr/bin/env bash
# Makes the library in $OUT the image's only provider for bnxt_re.
set -euo pipefail
shopt -s nullglob
export DEBIAN_FRONTEND=noninteractive PATH=$PATH:/usr/sbin:/sbin

# The base may have another release, as a package or copied by hand.
dpkg --purge --force-hold bnxt-rocelib
rm -f /usr/local/lib/{,*-linux-gnu/}libbnxt_re*
distributions=(/usr/lib/*-linux-gnu/libibverbs/libbnxt_re-rdmav*.so)

packages=("$OUT"/*.deb)
if [[ ${#packages[@]} -gt 0 ]]; then
    if ! dpkg --install "${packages[@]}"; then
        apt-get -o Acquire::Retries=3 update
        apt-get install --fix-broken --yes --no-remove --no-install-recommends
        rm -rf /var/lib/apt/lists/*
    fi
    echo 'bnxt-rocelib hold' | dpkg --set-selections
    # mori looks for it only here.
    for library in /usr/local/lib/*-linux-gnu/libbnxt_re*; do
        ln --symbolic --force --relative "$library" /usr/local/lib
    done
else
    cp --recursive --no-dereference "$OUT"/usr/local/* /usr/local
fi

# libibverbs would prefer the distribution's provider. A diversion keeps it away after an upgrade too.
for provider in "${distributions[@]}"; do
    dpkg-divert --local --no-rename --add "$provider"
    rm -f "$provider"
done

mkdir -p /etc/libibverbs.d
echo 'driver bnxt_re' >/etc/libibverbs.d/bnxt_re.driver
echo /usr/local/lib >/etc/ld.so.conf.d/libbnxt_re.conf
ldconfig
