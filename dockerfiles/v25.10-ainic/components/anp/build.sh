#!/usr/bin/env bash
set -euo pipefail

# Its Makefile has no variable for GPU targets, and assigns CFLAGS itself. They go with the compiler.
compiler=$ROCM_PATH/bin/hipcc
for target in ${GPU_TARGETS//;/ }; do
    compiler+=" --offload-arch=$target"
done

variables=(
    CC="$compiler"
    ROCM_PATH="$ROCM_PATH"
    RCCL_HOME="$RCCL_OUT"
    RCCL_BUILD="$RCCL_OUT/build/release"
)
make -j"$JOBS" "${variables[@]}"

# Its install target would write into ROCm. Launchers load it from $ANP_HOME_DIR/build.
install -D --target-directory "$PREFIX/lib" build/librccl-*.so
ln -s lib "$PREFIX/build"
bash "$FILES/plugin.sh"
