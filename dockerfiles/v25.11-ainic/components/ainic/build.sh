#!/usr/bin/env bash
# Leaves the user-space packages in $OUT. The rest of a bundle is for the host.
set -euo pipefail
shopt -s nullglob globstar

fail() {
    echo "error: $*" >&2
    exit 1
}

codename=$(sed -n 's/^VERSION_CODENAME="\?\([a-z]*\).*/\1/p' /etc/os-release)

# tar finds the compression for itself: some bundles' .tar.xz files are really gzip.
[[ -f host_sw_pkg.tar.gz ]] || fail "this is no AINIC bundle: it has no host_sw_pkg.tar.gz"
tar --extract --file host_sw_pkg.tar.gz

mkdir debs
for archive in host_sw_pkg/ionic_driver/deb/{rdma-core,libionic}-debs.tar.*; do
    tar --extract --directory debs --file "$archive"
done
offered=(debs/**/"$codename"/*.deb)
if [[ ${#offered[@]} == 0 ]]; then
    others=$(find debs -name 'libionic1_*.deb' -printf '%h\n' | sed 's|.*/||' | sort -u | xargs)
    fail "the bundle has no packages for $codename, the image's codename. It has: ${others:-none}"
fi

for deb in "${offered[@]}"; do
    package=$(dpkg-deb --field "$deb" Package)
    case $package in
        libionic1 | libionic-dev | ionic-common) cp "$deb" "$OUT" ;;
    esac
done

for package in libionic1 libionic-dev; do
    found=("$OUT/$package"_*.deb)
    [[ ${#found[@]} == 1 ]] || fail "expected one $package for $codename, and found ${#found[@]}"
    offers=$(dpkg-deb --field "${found[0]}" Version)
    echo "$package $offers"
done
