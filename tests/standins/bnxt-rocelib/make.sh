#!/usr/bin/env bash
# Writes Broadcom's apt repository to $1, signed with the key that ainic/make.sh has made.
# Its library is a real provider: the distribution's, under the names that Broadcom gives its own.
set -euo pipefail
out=$1
codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
multiarch=$(gcc -print-multiarch)
inbox=/usr/lib/$multiarch/libibverbs/libbnxt_re-rdmav34.so

# package RELEASE REVISION
package() {
    local work lib
    work=$(mktemp -d)
    lib=$work/usr/local/lib/$multiarch
    mkdir -p "$lib" "$work"/{DEBIAN,etc/ld.so.conf.d}
    cp "$inbox" "$lib/libbnxt_re-$1.so"
    ln -s "libbnxt_re-$1.so" "$lib/libbnxt_re-rdmav34.so"
    ln -s "libbnxt_re-$1.so" "$lib/libbnxt_re.so"
    echo "/usr/local/lib/$multiarch" >"$work/etc/ld.so.conf.d/libbnxt_re.conf"
    printf '#!/bin/sh\n[ ! -e %s ] || mv %s %s-inbox\n' "$inbox" "$inbox" "$inbox" >"$work/DEBIAN/postinst"
    printf '%s\n' "Package: bnxt-rocelib" "Version: $1$2" "Architecture: all" "Depends: libibverbs1" \
        "Maintainer: imagebuild's tests" "Description: a stand-in" >"$work/DEBIAN/control"
    chmod 755 "$work" "$work/DEBIAN/postinst"
    dpkg-deb --build "$work" pool
}

index=main/binary-amd64/Packages
mkdir -p "$out/pool" "$out/dists/$codename/${index%/*}"
cd "$out"
package 235.2.86.0 ""
package 237.1.137.0 -1
dpkg-scanpackages --multiversion pool >"dists/$codename/$index"
cd "dists/$codename"
printf '%s\n' "Codename: $codename" "Components: main" "Architectures: amd64" "Date: $(date -Ru)" \
    SHA256: " $(sha256sum <"$index" | cut -c1-64) $(stat -c %s "$index") $index" |
    gpg --local-user vendor --clearsign >InRelease
