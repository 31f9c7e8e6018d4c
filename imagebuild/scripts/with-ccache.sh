#!/usr/bin/env bash
# Runs a command with the compilers behind ccache, and leaves in the folder $1 what it used.
# ccache travels in the folder too, unpacked and not installed: the stage's packages stay the same.
set -euo pipefail
shopt -s nullglob

here=$1 && shift
mkdir -p "$here"
ccache=$here/tool/usr/bin/ccache
work=$(mktemp -d)

unpack_ccache() {
    local options=(-o "Dir::State::Lists=$work" -o Dir::Cache=/dev/null) packages
    mkdir -p "$work/partial" && apt-get "${options[@]}" update &&
        packages=$(apt-get "${options[@]}" install --simulate --reinstall --no-install-recommends ccache) &&
        (cd "$work" && sed -n 's/^Inst \([^ ]*\).*/\1/p' <<<"$packages" | xargs apt-get "${options[@]}" download) &&
        rm -rf "$here/tool" &&
        find "$work" -name '*.deb' -exec dpkg-deb --extract {} "$here/tool" ';'
}

# Its own libraries go last, so that the compilers that it starts are not given them.
works() {
    local folders=("$here"/tool/usr/lib/*-linux-gnu)
    LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}${folders[0]:+${LD_LIBRARY_PATH:+:}${folders[0]}}
    [[ -z $LD_LIBRARY_PATH ]] || export LD_LIBRARY_PATH
    "$ccache" --version >/dev/null 2>&1
}

# ccache knows a compiler by its driver, and hipcc's is a script that stays while all else changes.
for compiler in gcc g++ clang "$ROCM_PATH"/{bin/amdclang,llvm/bin/clang,bin/hipconfig}; do
    "$compiler" --version 2>/dev/null || true
done >"$here/toolchain"

if command -v ccache >/dev/null; then
    ccache=$(command -v ccache)
elif ! (works) && ! { unpack_ccache >"$work/log" 2>&1 && (works); }; then
    echo "warning: apt cannot give this base a ccache, so nothing is reused: $(tail -n 1 "$work/log")" >&2
    exec "$@"
else
    works
fi

export CCACHE_DIR=$here/data CCACHE_COMPILERCHECK=content CCACHE_EXTRAFILES=$here/toolchain CCACHE_MAXSIZE=20G
# Each container has a name of its own, and Open MPI writes it into a header that all its files read.
export HOSTNAME=localhost

mkdir -p "$here/bin"
rm -f "${here:?}"/bin/*
for compiler in cc c++ gcc g++ clang clang++; do
    ! command -v "$compiler" >/dev/null || ln -s "$ccache" "$here/bin/$compiler"
done
export PATH=$here/bin:$PATH HIP_CLANG_LAUNCHER=$ccache
export CMAKE_C_COMPILER_LAUNCHER=$ccache CMAKE_CXX_COMPILER_LAUNCHER=$ccache CMAKE_HIP_COMPILER_LAUNCHER=$ccache

# ccache's own commands to reset its counters and to evict write over 500 files, which the builder
# would then copy for every compile.
mkdir -p "$CCACHE_DIR"
find "$CCACHE_DIR" -name stats -delete
"$@"
"$ccache" --show-stats
# A hit renews an entry's time, and the toolchain was described just before the compile.
find "$CCACHE_DIR" -type f ! -newer "$here/toolchain" -delete
find "$CCACHE_DIR" -mindepth 1 '(' -name stats -o -type d -empty ')' -delete
