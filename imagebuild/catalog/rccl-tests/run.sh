#!/usr/bin/env bash
# Runs the collective $EACH on this node's GPUs, for the tier $1. imagebuild judges what it prints.
set -euo pipefail

program=$(find -L "$PREFIX" -maxdepth 2 -name "${EACH//-/_}_perf" -print -quit)
# Render nodes would not do for counting: an MI300X has eight.
in_topology=$({ grep -ls '^simd_count [1-9]' /sys/class/kfd/kfd/topology/nodes/*/properties || true; } | wc -l)
gpus=${OPTION_GPUS/all/${GPU_COUNT:-$in_topology}}
export UCX_WARN_UNUSED_ENV_VARS=n NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET

if [[ $1 == gpu ]]; then
    # One process, with no launcher to find, and no RDMA device in the container.
    export OMPI_MCA_plm=isolated OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self
elif [[ ! -v ANP_PREFIX ]]; then
    export RCCL_AINIC_ROCE=${RCCL_AINIC_ROCE:-1}
fi

# Only flags that every version takes: for any other, it prints its usage and exits 0.
command=("${program:?is not in $PREFIX}" -b "$OPTION_MIN_BYTES" -e "$OPTION_MAX_BYTES" -f 2 -g "$gpus" -n 20 -w 5 -c 1)
echo "+ ${command[*]}"
log=$(mktemp)
"${command[@]}" 2>&1 | tee "$log"

# RCCL names its own file from 2.21. Before that, the loader is asked.
loaded=$(sed -n 's/.*Librccl path *: *\([^ ]*\).*/\1/p;T;q' "$log")
[[ -n $loaded ]] || loaded=$(ldd "$program" | sed -n 's/.*librccl[^ ]* => \([^ ]*\).*/\1/p')
for ours in "$RCCL_PREFIX"/lib*/{,*/}librccl.so*; do
    [[ ! $loaded -ef $ours ]] || exit 0
done
echo "error: the librccl that loaded is ${loaded:-unknown}, and not the one in $RCCL_PREFIX" >&2
exit 1
