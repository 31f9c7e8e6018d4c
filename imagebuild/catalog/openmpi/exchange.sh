#!/usr/bin/env bash
# Runs exchange.c on two ranks, through UCX where the image has one. These settings suit a bare
# container and not a cluster, which is why the image itself has none of them.
set -euo pipefail

export TMPDIR
TMPDIR=$(mktemp -d)
[[ -w ${HOME:-} ]] || export HOME=$TMPDIR

program=$PREFIX/libexec/imagebuild/exchange
if [[ ! -x $program ]]; then # the base's Open MPI
    program=$TMPDIR/exchange
    mpicc -O2 -o "$program" "$FILES/exchange.c"
fi

flags=(-np 2 --oversubscribe --bind-to none --allow-run-as-root)
# It looks for ssh even when all ranks are local.
if [[ $(mpirun --version) == *") "[1-4].* ]]; then
    flags+=(--mca plm isolated)
else
    export PRTE_MCA_plm_ssh_agent=false
fi
if [[ -v UCX_PREFIX ]]; then
    # Without `any`, the UCX component stands down where there is no RDMA device.
    flags+=(--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any)
    # A container may not read another process's memory, or open its descriptors.
    export UCX_TLS=posix,self,tcp UCX_POSIX_USE_PROC_LINK=n UCX_WARN_UNUSED_ENV_VARS=n
else
    flags+=(--mca pml ob1 --mca btl "self,tcp" --mca btl_tcp_if_include lo)
fi
mpirun "${flags[@]}" "$program"
