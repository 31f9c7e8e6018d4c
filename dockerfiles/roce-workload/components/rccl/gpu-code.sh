#!/usr/bin/env bash
# Fails unless the library $1 holds code for each of $GPU_TARGETS. RCCL's CMake drops a target that
# the compiler does not know, and carries on.
set -euo pipefail
export LC_ALL=C PATH=$PATH:$ROCM_PATH/llvm/bin:$ROCM_PATH/lib/llvm/bin

targets_in() {
    { grep -aoE 'amdgcn-amd-amdhsa--gfx[0-9a-f]+' "$@" || true; } | sed 's/.*--//' | sort -u
}

held=$(targets_in "$1")
if [[ -z $held ]] && command -v clang-offload-bundler >/dev/null; then # the code may be compressed
    bundle=$(mktemp)
    llvm-objcopy --output-target=binary --only-section=.hip_fatbin "$1" "$bundle"
    held=$(clang-offload-bundler --list --type=o --input="$bundle" | targets_in)
    rm "$bundle"
fi
held=${held//$'\n'/ }

for target in ${GPU_TARGETS//;/ }; do
    if [[ " $held " != *" ${target%%:*} "* ]]; then
        echo "error: $1 has no code for $target. It has: ${held:-none}" >&2
        exit 1
    fi
done
echo "${1##*/} has code for $held"
