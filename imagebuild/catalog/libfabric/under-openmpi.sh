#!/usr/bin/env bash
# Runs Open MPI's two-rank exchange with libfabric as its only transport. These settings suit a
# bare container and not a cluster, which is why the image itself has none of them.
set -euo pipefail

export TMPDIR
TMPDIR=$(mktemp -d)
[[ -w ${HOME:-} ]] || export HOME=$TMPDIR
# It looks for ssh even when all ranks are local.
export OMPI_MCA_plm_rsh_agent=false PRTE_MCA_plm_ssh_agent=false FI_TCP_IFACE=lo

# Without rxm on top, the tcp provider of libfabric 2.1 fails to listen under Open MPI.
mpirun -np 2 --oversubscribe --bind-to none --allow-run-as-root \
    --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include "tcp;ofi_rxm" --mca btl self \
    "$OPENMPI_PREFIX/libexec/imagebuild/exchange"
