#!/usr/bin/env bash
set -euo pipefail

# Its configure runs programs that it has linked to HIP.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$ROCM_PATH/lib

# Release archives come with it, and git trees do not.
[[ -x configure ]] || ./autogen.sh

flags=(
    --prefix="$PREFIX"
    --libdir="$PREFIX/lib"
    --with-libfabric="$LIBFABRIC_PREFIX"
    --with-rocm="$ROCM_PATH"
    # Left to itself, configure asks whether the machine that compiles is on EC2.
    --disable-platform-aws
    --disable-tests
    --disable-werror # which is on in a git tree
)
./configure "${flags[@]}"
make -j"$JOBS"
make install
bash "$FILES/plugin.sh"
