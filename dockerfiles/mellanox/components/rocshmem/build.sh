#!/usr/bin/env bash
set -euo pipefail

flags=(
    -DCMAKE_BUILD_TYPE=Release
    -DCMAKE_INSTALL_PREFIX="$PREFIX"
    -DCMAKE_INSTALL_LIBDIR=lib
    -DCMAKE_CXX_COMPILER="$ROCM_PATH/bin/hipcc"
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON # the library is static, and goes into Python extensions
    -DROCM_PATH="$ROCM_PATH"
    -DGPU_TARGETS="$GPU_TARGETS"
    -DUSE_IPC=ON
    -DUSE_GDA=ON
    -DUSE_RO=OFF
    -DGDA_MLX5=ON
    -DUSE_EXTERNAL_MPI=OFF # or it would link to whatever MPI the base has
    -DBUILD_EXAMPLES=OFF
    -DBUILD_FUNCTIONAL_TESTS=OFF
    -DBUILD_UNIT_TESTS=OFF
)
cmake -S . -B build "${flags[@]}"
cmake --build build --parallel "$JOBS"
cmake --install build
bash "$FILES/features.sh" 'ipc gda' mlx5
