#!/usr/bin/env bash
# Installs exactly the packages in $OUT, even over newer ones, and holds them.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive PATH=$PATH:/usr/sbin:/sbin

# apt takes the highest libionic of all its sources, and the right one is the host's.
for list in /etc/apt/sources.list.d/*; do
    ! grep -qs /amdainic/ "$list" || rm "$list"
done
[[ ! -f /etc/apt/sources.list ]] || sed -i '\|/amdainic/|d' /etc/apt/sources.list

# libionic-dev goes last. Which package owns the libionic.so link differs between bundles.
mapfile -t others < <(find "$OUT" -name '*.deb' ! -name 'libionic-dev_*' | sort)
dpkg --unpack --force-overwrite --force-hold "${others[@]}"
dpkg --unpack --force-overwrite --force-hold "$OUT"/libionic-dev_*.deb
for deb in "$OUT"/*.deb; do
    dpkg-deb --show "$deb" | sed 's/:[a-z0-9]*\t/ /; s/\t/ /'
done >wanted

cut -d' ' -f1 wanted | sed 's/$/ install/' | dpkg --set-selections
if ! dpkg --configure --pending; then
    apt-get -o Acquire::Retries=3 update
    apt-get install --fix-broken --yes --no-remove --no-install-recommends
    rm -rf /var/lib/apt/lists/*
fi
cut -d' ' -f1 wanted | sed 's/$/ hold/' | dpkg --set-selections
ldconfig

install -D -m 644 wanted /etc/imagebuild/ainic-packages
bash "$FILES/libionic.sh"
