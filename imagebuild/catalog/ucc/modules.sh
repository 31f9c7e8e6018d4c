#!/usr/bin/env bash
# Fails unless the UCC in $PREFIX has the modules of its options, and each of them can be loaded.
# Its configure only warns when it misses UCX or ROCm.
set -euo pipefail
shopt -s nullglob
export LC_ALL=C

fail() {
    echo "error: $*" >&2
    exit 1
}

modules=(tl_ucp)
[[ $OPTION_ROCM == false ]] || modules+=(mc_rocm ec_rocm)
[[ $OPTION_RCCL == false ]] || modules+=(tl_rccl)

for module in "${modules[@]}"; do
    found=("$PREFIX"/lib*/{,*/}ucc/"libucc_$module".so*)
    [[ ${#found[@]} -gt 0 ]] || fail "UCC's configure left out $module: there is no libucc_$module.so in $PREFIX"
    if problem=$(ldd -r "${found[0]}" 2>&1 | grep -E 'not found|undefined symbol'); then
        fail "UCC cannot load ${found[0]}: $problem"
    fi
done
echo "UCC has ${modules[*]}"
