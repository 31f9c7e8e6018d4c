#!/usr/bin/env bash
# Fails unless the UCX in $PREFIX has the transport $1. Its configure only warns when one is missed.
set -euo pipefail
shopt -s nullglob

case $1 in
    rocm) module=libuct_rocm.so name=ROCm wants="the HSA and hsakmt libraries under $ROCM_PATH" ;;
    verbs) module=libuct_ib.so name=verbs wants=libibverbs-dev ;;
esac

for found in "$PREFIX"/lib*/{,*/}ucx/"$module"*; do
    echo "$found"
    exit
done
echo "error: UCX has no $name support: there is no $module in $PREFIX." >&2
echo "Its configure leaves $name out, with only a warning, unless it finds $wants." >&2
exit 1
