#!/usr/bin/env bash
set -euo pipefail

# Upstream's install.sh only turns its flags into these, and its flags change more often.
flags=(
    -DCMAKE_BUILD_TYPE=Release
    -DCMAKE_INSTALL_PREFIX="$PREFIX"
    -DCMAKE_INSTALL_LIBDIR=lib
    -DCMAKE_PREFIX_PATH="$ROCM_PATH"
    -DROCM_PATH="$ROCM_PATH"
    -DBUILD_TESTS=OFF
    -DGPU_TARGETS="$GPU_TARGETS"
    -DENABLE_MSCCL_KERNEL=OFF
    -DENABLE_MSCCLPP=OFF
)
cmake -S . -B build/release "${flags[@]}"
cmake --build build/release --parallel "$JOBS"
cmake --install build/release
# It holds the time of the build, so no two compiles would be the same.
rm -f "$PREFIX"/share/{,doc/}rccl/changelog.Debian.gz
bash "$FILES/gpu-code.sh" "$PREFIX/lib/librccl.so"

# Launchers load it from $RCCL_HOME_DIR/build/release, as from a source tree.
mkdir -p "$PREFIX/build/release"
ln -s --relative "$PREFIX/include" "$PREFIX/build/release"
for library in "$PREFIX"/lib/librccl.so*; do
    ln -s "../../lib/${library##*/}" "$PREFIX/build/release"
done

# For ANP, which compiles RCCL's own sources against its generated headers.
for folder in src build/release/include build/release/hipify; do
    [[ ! -d $folder ]] || cp --archive --parents "$folder" "$OUT"
done
mkdir -p "$OUT/build/release"
ln -s "$PREFIX"/lib/librccl.so* "$OUT/build/release"
