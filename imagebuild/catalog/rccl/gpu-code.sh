#!/usr/bin/env bash
# Fails unless the library $1 holds code for each of $GPU_TARGETS. RCCL's CMake drops a target that
# the compiler does not know, and carries on.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C PATH=$ROCM_PATH/llvm/bin:$ROCM_PATH/lib/llvm/bin:$PATH
library=$1

fail() {
    echo "error: $*" >&2
    exit 1
}

# number_at OFFSET BYTES
number_at() {
    echo $(($(od -An -j "$1" -N "$2" -t "u$2" "$library")))
}

# From ROCm 6.2 the code is compressed, in one bundle for each object file. The bundler reads only
# one at a time. A bundle begins with CCOB, its format, its compression and, from format 2, its size.
list_compressed_bundles() {
    local offset size bundle
    while IFS=: read -r offset _; do
        [[ $(number_at $((offset + 6)) 2) -le 1 ]] || continue
        case $(number_at $((offset + 4)) 2) in
            1) size=$(stat -L -c %s "$library") ;;
            2) size=$(number_at $((offset + 8)) 4) ;;
            3) size=$(number_at $((offset + 8)) 8) ;;
            *) continue ;; # those four letters, by chance
        esac
        command -v clang-offload-bundler >/dev/null ||
            fail "the GPU code in $library is compressed, and $ROCM_PATH has no clang-offload-bundler to read it"
        bundle=$(mktemp)
        head -c "$size" < <(tail -c +$((offset + 1)) "$library") >"$bundle"
        clang-offload-bundler --list --type=o --input="$bundle" ||
            fail "clang-offload-bundler cannot read the bundle at byte $offset of $library"
        rm "$bundle"
    done < <(grep -aob CCOB "$library")
}

compressed=$(list_compressed_bundles)
held=$({ grep -ahoE 'amdgcn-amd-amdhsa-[a-z]*-gfx[0-9a-f]+' - "$library" || true; } <<<"$compressed" | sed 's/.*-//' | sort -u)
held=${held//$'\n'/ }

for target in ${GPU_TARGETS//;/ }; do
    [[ " $held " == *" ${target%%:*} "* ]] || fail "$library has no code for $target. It has: ${held:-none}"
done
echo "${library##*/} has code for $held"
