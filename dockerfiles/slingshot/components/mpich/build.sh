#!/usr/bin/env bash
set -euo pipefail

# Release archives come with it, and git trees do not.
[[ -x configure ]] || ./autogen.sh

flags=(
    --prefix="$PREFIX"
    --libdir="$PREFIX/lib"
    --disable-fortran
    --disable-static
    --with-device=ch4:ofi
    --with-libfabric="$LIBFABRIC_PREFIX"
    --with-hip="$ROCM_PATH"
    --with-hip-sm="${GPU_TARGETS//;/,}"
    --without-cuda
    --without-ze
)
./configure "${flags[@]}"
make -j"$JOBS"
make install

# Its configure falls back to the copies in its own source, and to no GPU support.
bash "$FILES/loads-from.sh" "$PREFIX/lib/libmpi.so" libfabric "$LIBFABRIC_PREFIX"
bash "$FILES/loads-from.sh" "$PREFIX/lib/libmpi.so" libamdhip64 "$ROCM_PATH"

# So that the final image can be checked even if it has no compiler.
mkdir -p "$PREFIX/libexec/imagebuild"
"$PREFIX/bin/mpicc" -O2 -o "$PREFIX/libexec/imagebuild/exchange" "$FILES/exchange.c"
