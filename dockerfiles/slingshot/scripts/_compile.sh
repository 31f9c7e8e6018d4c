#!/usr/bin/env bash
# Runs a component's build.sh in its source (or in the folder $1 of it), and gathers the result.
set -euo pipefail

FILES=$(dirname "$0")
export FILES OUT=$FILES/out JOBS=${JOBS:-$(nproc)}
# What the base's user has installed in their home stays in reach.
if [[ ${HOME:-/root} != /root ]]; then
    export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local} RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
fi
export HOME=/root

mkdir -p "$FILES/source" "$OUT" /imagebuild/result
if [[ -n $PREFIX ]]; then
    bash "$FILES/_claim-prefix.sh" "$PREFIX"
    mkdir -p "$PREFIX"
else
    unset PREFIX
fi

cd "$FILES/source/${1:-}"
bash "$FILES/_run.sh" "$FILES/build.sh"
cd /

if [[ -v PREFIX ]]; then
    if [[ -z $(ls -A "$PREFIX") ]]; then
        echo "error: the build put nothing in \$PREFIX ($PREFIX), and only that is kept" >&2
        exit 1
    fi
    # Only lib is on the loader's path, so it gets a link to all that lies in another such folder.
    for path in "$PREFIX"/{lib64,lib/*-linux-gnu}/*; do
        if [[ -e $path && ! -e $PREFIX/lib/${path##*/} ]]; then
            mkdir -p "$PREFIX/lib"
            ln -sfr "$path" "$PREFIX/lib/${path##*/}"
        fi
    done
    # With its parents, so that they keep the owner and the mode that they have in the base.
    cp --archive --parents "$PREFIX" /imagebuild/result
fi
# The engine would otherwise save the whole build tree, only to throw it away.
rm -rf "$FILES/source"
