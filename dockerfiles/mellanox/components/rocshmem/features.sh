#!/usr/bin/env bash
# Fails unless the rocSHMEM in $PREFIX has the backends $1, the NICs $2 and code for $GPU_TARGETS.
# Its CMake drops GDA if it misses libnuma, and a target if the compiler does not know it.
set -euo pipefail
export LC_ALL=C
backends=$1 nics=$2
library=$PREFIX/lib/librocshmem.a
config=$PREFIX/include/rocshmem/rocshmem_config.h

fail() {
    echo "error: $*" >&2
    exit 1
}

for file in "$library" "$config" "$PREFIX/include/rocshmem/rocshmem.hpp"; do
    [[ -f $file ]] || fail "there is no $file"
done

for backend in $backends; do
    grep -qw "^#define USE_${backend^^}" "$config" || fail "rocSHMEM was built without the backend $backend"
done
if [[ $backends == *gda* ]]; then
    for nic in $nics; do
        grep -qw "^#define GDA_${nic^^}" "$config" || fail "rocSHMEM was built without GDA for $nic"
    done
fi

# Newer releases list the targets that CMake kept. In older ones, the objects' sections name them.
held=$(sed -n 's/^#define ROCSHMEM_OFFLOAD_TARGETS *"\(.*\)"/\1/p' "$config")
[[ -n $held ]] || held=$(grep -aoE 'amdgcn-amd-amdhsa-[a-z]*-gfx[0-9a-f]+' "$library" | sed 's/.*-//' | sort -u) || true
held=${held//$'\n'/ }
for target in ${GPU_TARGETS//;/ }; do
    grep -qw "${target%%:*}" <<<"$held" || fail "$library has no code for $target. It has: ${held:-none}"
done
echo "${library##*/} has the backends $backends, and code for $held"
