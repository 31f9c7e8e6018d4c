#!/usr/bin/env bash
set -euo pipefail

# Release archives come with it, and git trees do not.
[[ -x configure ]] || ./autogen.sh

# A provider that is named makes configure fail if it cannot be built.
flags=(
    --prefix="$PREFIX"
    --libdir="$PREFIX/lib"
    --disable-static
    --with-rocr="$ROCM_PATH"
    --without-cuda
    --without-ze
    --enable-tcp
    --enable-shm
    --disable-verbs
    --disable-efa
    --enable-cxi
    # Otherwise these are built wherever the base happens to have their libraries.
    --disable-{psm2,psm3,opx,usnic,ucx,lpp}
    --enable-cxi=/opt/libcxi
    --with-cassini-headers=/opt/cassini-headers
    --with-cxi-uapi-headers=/opt/cxi-driver
)
./configure "${flags[@]}"
make -j"$JOBS"
make install
