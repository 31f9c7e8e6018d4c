#!/usr/bin/env bash
set -euo pipefail

export OPAL_PREFIX=$PREFIX # the base may have set it for its own

# Release archives come with it, and git trees do not.
[[ -x configure ]] || ./autogen.pl

flags=(
    --prefix="$PREFIX"
    --libdir="$PREFIX/lib"
    --with-ucx="$UCX_PREFIX"
    # Ranks that are started over ssh then find it without the image's PATH, as they do from 5.0.
    --enable-mpirun-prefix-by-default
    --disable-oshmem
    --disable-mpi-fortran
)
./configure "${flags[@]}"
make -j"$JOBS"
make install
bash "$FILES/uses-ucx.sh"

# So that the final image can be checked even if it has no compiler.
mkdir -p "$PREFIX/libexec/imagebuild"
"$PREFIX/bin/mpicc" -O2 -o "$PREFIX/libexec/imagebuild/exchange" "$FILES/exchange.c"
