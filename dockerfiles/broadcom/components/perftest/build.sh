#!/usr/bin/env bash
set -euo pipefail

./autogen.sh

flags=(
    --prefix="$PREFIX"
    # --with-rocm alone enables nothing.
    --enable-rocm
    --with-rocm="$ROCM_PATH"
)
./configure "${flags[@]}"
make -j"$JOBS"
make install
