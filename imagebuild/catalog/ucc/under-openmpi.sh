#!/usr/bin/env bash
# Runs Open MPI's two-rank exchange, and fails unless its all-reduce went through UCC. These
# settings suit a bare container and not a cluster, which is why the image itself has none of them.
set -euo pipefail

export TMPDIR
TMPDIR=$(mktemp -d)
[[ -w ${HOME:-} ]] || export HOME=$TMPDIR
# It looks for ssh even when all ranks are local.
export OMPI_MCA_plm_rsh_agent=false PRTE_MCA_plm_ssh_agent=false
export UCX_TLS=self,tcp UCX_WARN_UNUSED_ENV_VARS=n

mpirun -np 2 --oversubscribe --bind-to none --allow-run-as-root \
    --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
    --mca coll_ucc_enable 1 --mca coll_ucc_priority 100 --mca coll_ucc_verbose 3 \
    "$OPENMPI_PREFIX/libexec/imagebuild/exchange" 2>&1 | tee "$TMPDIR/log"

# Open MPI falls back to its own collectives without failing.
if ! grep -q 'running ucc allreduce' "$TMPDIR/log" || grep -q 'running fallback allreduce' "$TMPDIR/log"; then
    echo "error: Open MPI did not run its all-reduce through UCC" >&2
    exit 1
fi
grep 'ranks exchanged' "$TMPDIR/log"
