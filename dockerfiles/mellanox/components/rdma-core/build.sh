#!/usr/bin/env bash
set -euo pipefail
shopt -s nullglob

flags=(
    -DCMAKE_BUILD_TYPE=Release
    -DCMAKE_INSTALL_PREFIX="$PREFIX"
    -DCMAKE_INSTALL_LIBDIR=lib
    # libibverbs reads the drivers' names from /etc/libibverbs.d, where vendors add theirs.
    -DCMAKE_INSTALL_SYSCONFDIR=/etc
    -DCMAKE_INSTALL_RUNDIR=/run
    -DNO_MAN_PAGES=1
    -DNO_PYVERBS=1
)
cmake -S . -B build "${flags[@]}"
cmake --build build --parallel "$JOBS"

# Only the prefix is kept, so the drivers' files travel in it.
DESTDIR=$PWD/staged cmake --install build
cp --archive "staged$PREFIX/." "$PREFIX"
install -D -m 644 --target-directory "$PREFIX/etc/libibverbs.d" staged/etc/libibverbs.d/*

# AINIC tests its provider as it is installed, which is before the others are adopted.
suffix=$(sed -n 's/^#define VERBS_PROVIDER_SUFFIX "\(.*\)"/\1/p' build/include/config.h)
ionic=libibverbs/libionic$suffix
[[ -e $PREFIX/lib/$ionic ]] || ln -s "/usr/lib/$(gcc -print-multiarch)/$ionic" "$PREFIX/lib/$ionic"
