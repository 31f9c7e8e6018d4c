#!/usr/bin/env bash
set -euo pipefail

./autogen.sh

# Its configure has no flag for another rdma-core.
export CPPFLAGS="-I$RDMA_CORE_PREFIX/include ${CPPFLAGS:-}" LDFLAGS="-L$RDMA_CORE_PREFIX/lib ${LDFLAGS:-}"

flags=(
    --prefix="$PREFIX"
    # --with-rocm alone enables nothing.
    --enable-rocm
    --with-rocm="$ROCM_PATH"
)
./configure "${flags[@]}"
make -j"$JOBS"
make install
