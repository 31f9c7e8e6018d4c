#!/usr/bin/env bash
# Runs exchange.c on two ranks, through libfabric or UCX. These settings suit a bare container and
# not a cluster, which is why the image itself has none of them.
set -euo pipefail

program=$PREFIX/libexec/imagebuild/exchange
if [[ ! -x $program ]]; then # the base's MPICH
    program=$(mktemp -d)/exchange
    mpicc -O2 -o "$program" "$FILES/exchange.c"
fi

# Ranks on one node would otherwise use shared memory, and never reach the network layer.
export MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_ENABLE_GPU=0
export FI_PROVIDER=tcp FI_TCP_IFACE=lo UCX_TLS=self,tcp UCX_WARN_UNUSED_ENV_VARS=n
mpiexec -launcher fork -hosts 127.0.0.1 -n 2 "$program"
