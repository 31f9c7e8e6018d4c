#!/usr/bin/env bash
# Leaves the user-space packages in $OUT. The rest of a bundle is for the host.
set -euo pipefail
shopt -s nullglob globstar

fail() {
    echo "error: $*" >&2
    exit 1
}

codename=$(sed -n 's/^VERSION_CODENAME="\?\([a-z]*\).*/\1/p' /etc/os-release)

release=$(sed -n 's/^VERSION_ID="\?\([0-9.]*\).*/\1/p' /etc/os-release)
any_system='buster|bullseye|bookworm|trixie|forky|bionic|focal|jammy|noble|resolute|(ubu(ntu)?|deb(ian)?)[-_]?[0-9][0-9.]*[0-9]'

# The layout differs between bundles, so every archive in this one is unpacked, four levels deep.
# tar finds the compression for itself: some .tar.xz files are really gzip.
for _ in 1 2 3 4; do
    for archive in **/*.{tar,tar.gz,tar.xz,tar.bz2,tar.zst,tgz}; do
        [[ -f $archive ]] || continue
        mkdir "$archive.d"
        if ! tar --extract --no-same-owner --directory "$archive.d" --file "$archive"; then
            [[ ! ${archive##*/} =~ deb|host_sw_pkg ]] || fail "cannot unpack $archive of the bundle"
        fi
        rm "$archive"
    done
done

# Beside rdma-core-debs a bundle may have a stale libionic-debs. AMD takes the first.
offered=(**/rdma-core-debs*/**/libionic1_*.deb)
[[ ${#offered[@]} -gt 0 ]] || offered=(**/libionic1_*.deb)
[[ ${#offered[@]} -gt 0 ]] || fail "this is no AINIC bundle: it has no libionic1 package"

# A package's path names its system, unless the bundle has one package for all.
for_this_system=()
for_all=()
for deb in "${offered[@]}"; do
    if [[ $deb =~ $codename|(ubu(ntu)?|deb(ian)?)[-_]?${release//./\\.?}[^0-9] ]]; then
        for_this_system+=("$deb")
    elif [[ ! $deb =~ $any_system ]]; then
        for_all+=("$deb")
    fi
done
[[ ${#for_this_system[@]} -gt 0 ]] || for_this_system=("${for_all[@]}")
if [[ ${#for_this_system[@]} == 0 ]]; then
    others=$(printf '%s\n' "${offered[@]%/*}" | sed 's|.*/||' | sort -u | xargs)
    fail "the bundle has no packages for $codename, the image's codename. It has: $others"
fi
libionic=${for_this_system[0]}
for deb in "${for_this_system[@]}"; do
    [[ ${deb##*/} == "${libionic##*/}" ]] || fail "the bundle has two packages for $codename: $libionic and $deb"
done

folder=$(dirname "$libionic")
devs=("$folder"/libionic-dev_*.deb)
[[ ${#devs[@]} -gt 0 ]] || devs=(**/libionic-dev_"${libionic##*libionic1_}")
cp "$libionic" "${devs[@]:0:1}" "$folder"/ionic-common_*.deb "$OUT"

for package in libionic1 libionic-dev; do
    found=("$OUT/$package"_*.deb)
    [[ ${#found[@]} == 1 ]] || fail "expected one $package for $codename, and found ${#found[@]}"
    offers=$(dpkg-deb --field "${found[0]}" Version)
    echo "$package $offers"
done
