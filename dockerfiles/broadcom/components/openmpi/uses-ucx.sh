#!/usr/bin/env bash
# Fails unless the Open MPI in $PREFIX has a UCX component that loads the UCX in $UCX_PREFIX.
set -euo pipefail

# A module of its own in 4.x, and a part of libmpi from 5.0.
holder=$(find -H "$PREFIX"/lib* -name mca_pml_ucx.so -print -quit)
[[ -n $holder ]] || holder=$(find -H "$PREFIX"/lib* -name 'libmpi.so*' -print -quit)
loaded=$(ldd "$holder" | sed -n 's/.*libucp\.so[.0-9]* => \([^(]*[^( ]\).*/\1/p')

if [[ -z $loaded ]]; then
    echo "error: Open MPI has no UCX support: $holder does not link to libucp" >&2
    exit 1
elif [[ $(realpath -m "$loaded") != "$(realpath "$UCX_PREFIX")"/* ]]; then
    echo "error: for $holder, libucp is $loaded, which is not in $UCX_PREFIX" >&2
    exit 1
fi
echo "${holder##*/} loads $loaded"
