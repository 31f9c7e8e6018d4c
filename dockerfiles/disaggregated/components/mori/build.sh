#!/usr/bin/env bash
# Leaves the wheel in $OUT.
set -euo pipefail

export MORI_GPU_ARCHS=$GPU_TARGETS MORI_SKIP_PRECOMPILE=1
# Left to itself, it builds UMBP if the base happens to have gRPC.
export BUILD_UMBP=OFF
# A ROCm from pip has its own NUMA and libdrm.
export CMAKE_PREFIX_PATH=$ROCM_PATH:$ROCM_PATH/lib/rocm_sysdeps${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
# Only a tag would tell it its version.
[[ -z $VERSION ]] || export SETUPTOOLS_SCM_PRETEND_VERSION=$VERSION

python3 -m pip wheel --verbose --no-build-isolation --no-deps --wheel-dir "$OUT" .
