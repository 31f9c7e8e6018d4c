#!/usr/bin/env bash
# Brings, verifies and patches one source. imagebuild itself does this on the host.
#
#   download SHA256 URL...    an archive, from the first URL that has it
#   archive SHA256            an archive that was copied in
#   git URL COMMIT-OR-REF     a repository, with its submodules
#   directory                 a tree that was copied in
#
# A SHA256 that the lock does not hold is given as "unpinned".
set -euo pipefail
shopt -s nullglob dotglob

here=$(dirname "$0")
source=$here/source

require() {
    command -v "$1" >/dev/null || bash "$here/_apt-install.sh" "${@:2}"
}

verify() {
    local found
    found=$(sha256sum <"$here/archive")
    if [[ $1 == unpinned ]]; then
        echo "warning: no checksum is pinned for this archive; it has ${found%% *}" >&2
    elif [[ ${found%% *} != "$1" ]]; then
        echo "error: the archive has sha256 ${found%% *}, not $1" >&2
        return 1
    fi
}

download() {
    require curl curl ca-certificates
    for url in "${@:2}"; do
        if curl --fail --silent --show-error --location --retry 3 --output "$here/archive" "$url"; then
            verify "$1" && return
        fi
    done
    return 1
}

unpack() {
    mkdir "$here/unpacked"
    case $(od -An -N2 -tx1 "$here/archive") in
        ' fd 37') require xz xz-utils ;;
        ' 42 5a') require bzip2 bzip2 ;;
        ' 50 4b') require unzip unzip && unzip -q "$here/archive" -d "$here/unpacked" && rm "$here/archive" ;;
    esac
    [[ ! -e $here/archive ]] || tar --extract --no-same-owner --file "$here/archive" -C "$here/unpacked"
    local top=("$here"/unpacked/*)
    if [[ ${#top[@]} == 1 && -d ${top[0]} && ! -L ${top[0]} ]]; then
        mv "${top[0]}" "$source"
    else
        mv "$here/unpacked" "$source"
    fi
}

clone() {
    require git git ca-certificates
    git init --quiet "$source"
    cd "$source"
    git remote add origin "$1"
    local partial=() commit=FETCH_HEAD
    if [[ -n ${SUBDIR:-} ]]; then
        git sparse-checkout set --cone "$SUBDIR"
        partial=(--filter=blob:none)
    fi
    # Not every server hands out one commit alone.
    if ! git fetch --quiet --depth 1 "${partial[@]}" origin "$2"; then
        git fetch --quiet "${partial[@]}" origin '+refs/*:refs/*' --update-head-ok
        commit=$2
    fi
    git checkout --quiet --force --detach "$commit"
    git submodule --quiet update --init --recursive -- "${SUBDIR:-.}"
}

case $1 in
    download) download "${@:2}"; unpack ;;
    archive) verify "$2"; unpack ;;
    git) clone "$2" "$3" ;;
esac

for patch in "$here"/patches/*; do
    require patch patch
    patch --directory "$source/${SUBDIR:-}" -p1 --batch --forward --fuzz 0 --no-backup-if-mismatch <"$patch"
done
