#!/usr/bin/env bash
set -euo pipefail

# Release archives come with it, and git trees do not.
[[ -x configure ]] || ./autogen.sh

flags=(
    --prefix="$PREFIX"
    --libdir="$PREFIX/lib"
    --with-rocm="$ROCM_PATH"
    --with-verbs="$RDMA_CORE_PREFIX"
    --with-rdmacm="$RDMA_CORE_PREFIX"
    --without-go
    --without-java
    --disable-static
    --disable-logging
    --disable-debug
    --disable-assertions
    --disable-params-check
)
./configure "${flags[@]}"
make -j"$JOBS"
make install

bash "$FILES/require-module.sh" rocm
bash "$FILES/require-module.sh" verbs
