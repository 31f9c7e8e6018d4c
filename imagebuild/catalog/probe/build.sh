#!/usr/bin/env bash
set -euo pipefail

flags=(-O2 -std=c++17 -I"$RCCL_PREFIX/include" -L"$RCCL_PREFIX/lib")
for target in ${GPU_TARGETS//;/ }; do
    flags+=(--offload-arch="$target")
done
mkdir "$PREFIX/bin"
"$ROCM_PATH/bin/hipcc" "${flags[@]}" -o "$PREFIX/bin/rccl-probe" "$FILES/probe.cpp" -lrccl -ldl
