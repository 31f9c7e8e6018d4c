#!/usr/bin/env bash
# Writes to $1: bundles, a signed apt repository, another key, and packages newer than all of them.
set -euo pipefail
out=$1
here=$(dirname "$0")
codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
lib=usr/lib/$(gcc -print-multiarch)
architecture=$(dpkg --print-architecture)

# packages VERSION OWNER-OF-THE-LINK FOLDER. A dated version uses Pre-Depends, as AMD's do.
packages() {
    local work package depends field
    work=$(mktemp -d)
    mkdir -p "$3" "$work"/libionic1/{DEBIAN,"$lib"/libibverbs,etc/libibverbs.d} "$work"/libionic-dev/{DEBIAN,"$lib",usr/include/infiniband}
    echo "const char *ionic_dv_version(void) { return \"$1\"; }" |
        gcc -shared -fPIC -x c - -Wl,-soname,libionic.so.1 -o "$work/libionic1/$lib/libionic.so.1.0.$1"
    ln -s "libionic.so.1.0.$1" "$work/libionic1/$lib/libionic.so.1"
    ln -s "../libionic.so.1.0.$1" "$work/libionic1/$lib/libibverbs/libionic-rdmav34.so"
    echo 'driver ionic' >"$work/libionic1/etc/libibverbs.d/ionic.driver"
    ln -s libionic.so.1 "$work/$2/$lib/libionic.so"
    echo 'const char *ionic_dv_version(void);' >"$work/libionic-dev/usr/include/infiniband/ionic_dv.h"
    for package in libionic1 libionic-dev; do
        depends=libibverbs1 field=Depends
        [[ $package == libionic1 ]] || depends="libibverbs-dev, libionic1 (= $1)"
        [[ $package == libionic1 || $1 != *.26.* ]] || field=Pre-Depends
        printf '%s\n' "Package: $package" "Version: $1" "Architecture: $architecture" "$field: $depends" \
            "Maintainer: imagebuild's tests" "Description: a stand-in" >"$work/$package/DEBIAN/control"
        # Each release has a date of its own. Some storage drivers see a change only by time and size.
        SOURCE_DATE_EPOCH=$((1700000000 + $(cksum <<<"$1" | cut -c1-6))) dpkg-deb --build "$work/$package" "$3"
    done
}

# archive PATH COMPRESSION LIBIONIC OWNER-OF-THE-LINK CODENAME adds packages to the next bundle.
archive() {
    local debs
    debs=$(mktemp -d)
    packages 1.0-for-buster "$4" "$debs/buster"
    [[ $5 == buster ]] || packages "$3" "$4" "$debs/$5"
    mkdir -p "$(dirname "/tmp/host_sw_pkg/$1")"
    tar --create "$2" --file "/tmp/host_sw_pkg/$1" -C "$debs" .
}

# bundle VERSION
bundle() {
    local name=ainic_bundle_$1
    mkdir -p "/tmp/$name" "$out/bundles"
    install "$here/install.sh" /tmp/host_sw_pkg
    echo "PRIVATE FIRMWARE of $name" >"/tmp/$name/firmware.tar"
    tar --create --gzip --remove-files --file "/tmp/$name/host_sw_pkg.tar.gz" -C /tmp host_sw_pkg
    tar --create --gzip --file "$out/bundles/$name.tar.gz" -C /tmp "$name"
}

usual=ionic_driver/deb
archive $usual/rdma-core-debs.tar.xz --xz 54.0-140 libionic1 buster
bundle 1.117.1-a-42
archive $usual/rdma-core-debs.tar.xz --xz 54.0-160-1 libionic-dev "$codename"
bundle 1.117.5-a-38
# Nothing public says where the bundles before a-77 have their packages.
archive user/packages/libionic.tgz --gzip 54.0-184 libionic1 "$codename"
bundle 1.117.5-a-56
archive $usual/rdma-core-debs.tar.xz --xz 54.0-196-1 libionic1 "$codename"
archive $usual/libionic-debs.tar.xz --gzip 54.0-100-stale libionic1 "$codename"
bundle 1.117.5-a-147
archive $usual/libionic-debs.tar.xz --gzip 39.0.26.08.28-1 libionic-dev "$codename"
bundle 1.117.5-a-196

packages 54.0-197-1 libionic1 "$out/newer"
mkdir "$out/amdainic"
cp -r "$out/newer" "$out/amdainic"
(cd "$out/amdainic/newer" && dpkg-scanpackages . >Packages)

mkdir -p "$out/www"
for name in other vendor; do
    gpg --batch --passphrase '' --quick-generate-key "$name" ed25519 sign never
    gpg --armor --export "$name" >"$out/www/$name.gpg.key"
done

# repository VERSION LIBIONIC
repository() {
    local index=main/binary-$architecture/Packages
    packages "$2" libionic-dev "$out/www/amdainic/$1/pool"
    cd "$out/www/amdainic/$1"
    mkdir -p "dists/$codename/${index%/*}"
    dpkg-scanpackages pool >"dists/$codename/$index"
    cd "dists/$codename"
    printf '%s\n' "Codename: $codename" "Components: main" "Architectures: $architecture" "Date: $(date -Ru)" \
        SHA256: " $(sha256sum <"$index" | cut -c1-64) $(stat -c %s "$index") $index" |
        gpg --local-user vendor --clearsign >InRelease
}

repository 1.117.5-a-77 54.0-187-1
repository 1.117.5-a-196 39.0.26.08.28-1
