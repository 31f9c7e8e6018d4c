#!/usr/bin/env bash
# Writes to $1: bundles, a signed apt repository, another key, and packages newer than all of them.
set -euo pipefail
out=$1
here=$(dirname "$0")
codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
lib=usr/lib/$(gcc -print-multiarch)
architecture=$(dpkg --print-architecture)

# packages VERSION OWNER-OF-THE-LINK FOLDER
packages() {
    local work package depends
    work=$(mktemp -d)
    mkdir -p "$3" "$work"/libionic1/{DEBIAN,"$lib"/libibverbs} "$work"/libionic-dev/{DEBIAN,"$lib",usr/include/infiniband}
    echo "const char *ionic_dv_version(void) { return \"$1\"; }" |
        gcc -shared -fPIC -x c - -Wl,-soname,libionic.so.1 -o "$work/libionic1/$lib/libionic.so.1.0.$1"
    ln -s "libionic.so.1.0.$1" "$work/libionic1/$lib/libionic.so.1"
    ln -s "../libionic.so.1.0.$1" "$work/libionic1/$lib/libibverbs/libionic-rdmav34.so"
    ln -s libionic.so.1 "$work/$2/$lib/libionic.so"
    echo 'const char *ionic_dv_version(void);' >"$work/libionic-dev/usr/include/infiniband/ionic_dv.h"
    for package in libionic1 libionic-dev; do
        depends=libibverbs1
        [[ $package == libionic1 ]] || depends="libibverbs-dev, libionic1 (= $1)"
        printf '%s\n' "Package: $package" "Version: $1" "Architecture: $architecture" "Depends: $depends" \
            "Maintainer: imagebuild's tests" "Description: a stand-in" >"$work/$package/DEBIAN/control"
        # Each release has a date of its own. Some storage drivers see a change only by time and size.
        SOURCE_DATE_EPOCH=$((1700000000 + $(cksum <<<"$1" | cut -c1-6))) dpkg-deb --build "$work/$package" "$3"
    done
}

# bundle VERSION LIBIONIC OWNER-OF-THE-LINK INNER-ARCHIVE COMPRESSION CODENAME
bundle() {
    local work name=ainic_bundle_$1
    work=$(mktemp -d)
    mkdir -p "$work/$name" "$work/host_sw_pkg/ionic_driver/deb" "$out/bundles"
    packages 1.0-for-buster "$3" "$work/debs/buster"
    [[ $6 == buster ]] || packages "$2" "$3" "$work/debs/$6"
    tar --create "$5" --file "$work/host_sw_pkg/ionic_driver/deb/$4" -C "$work/debs" .
    install "$here/install.sh" "$work/host_sw_pkg"
    echo "PRIVATE FIRMWARE of $name" >"$work/$name/firmware.tar"
    tar --create --gzip --file "$work/$name/host_sw_pkg.tar.gz" -C "$work" host_sw_pkg
    tar --create --gzip --file "$out/bundles/$name.tar.gz" -C "$work" "$name"
}

bundle 1.117.5-a-38 54.0-160-1 libionic-dev rdma-core-debs.tar.xz --xz "$codename"
bundle 1.117.5-a-56 54.0-184 libionic1 libionic-debs.tar.xz --gzip "$codename"
bundle 1.117.1-a-42 54.0-140 libionic1 rdma-core-debs.tar.xz --xz buster

packages 54.0-197-1 libionic1 "$out/newer"
mkdir "$out/amdainic"
cp -r "$out/newer" "$out/amdainic"
(cd "$out/amdainic/newer" && dpkg-scanpackages . >Packages)

mkdir -p "$out/www"
for name in other vendor; do
    gpg --batch --passphrase '' --quick-generate-key "$name" ed25519 sign never
    gpg --armor --export "$name" >"$out/www/$name.gpg.key"
done
repository=$out/www/amdainic/1.117.5-a-77
packages 54.0-187-1 libionic-dev "$repository/pool"
cd "$repository"
index=main/binary-$architecture/Packages
mkdir -p "dists/$codename/${index%/*}"
dpkg-scanpackages pool >"dists/$codename/$index"
cd "dists/$codename"
printf '%s\n' "Codename: $codename" "Components: main" "Architectures: $architecture" "Date: $(date -Ru)" \
    SHA256: " $(sha256sum <"$index" | cut -c1-64) $(stat -c %s "$index") $index" |
    gpg --local-user vendor --clearsign >InRelease
