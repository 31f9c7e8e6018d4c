#!/usr/bin/env bash
# Fails unless $PREFIX has a plugin that RCCL can use. RCCL falls back to TCP if it cannot load one.
set -euo pipefail
export LC_ALL=C

fail() {
    echo "error: $*" >&2
    exit 1
}

plugin=$PREFIX/lib/librccl-net.so
[[ -f $plugin ]] || fail "$PREFIX has no librccl-net.so. A build without ROCm makes libnccl-net.so instead."

if command -v nm >/dev/null; then
    symbols=$(nm --dynamic --defined-only "$plugin")
else
    symbols=$(tr '\0' '\n' <"$plugin" | grep -a '^nccl') || true
fi
symbol=$(grep -oE 'ncclNetPlugin_v[0-9]+' <<<"$symbols" | sort -V | tail -n 1) ||
    fail "$plugin exports no ncclNetPlugin_v<N>"

# RCCL opens it with every symbol bound.
trace=$(LD_PRELOAD=$plugin LD_TRACE_LOADED_OBJECTS=1 LD_WARN=yes LD_BIND_NOW=yes /bin/true 2>&1) || true
if problem=$(grep -m 1 -E 'cannot be preloaded|not found|undefined symbol' <<<"$trace"); then
    fail "RCCL cannot load $plugin: $problem"
fi

[[ $trace == *libamdhip64.so* ]] || fail "$plugin has no ROCm support: it does not load libamdhip64"
[[ $trace =~ libfabric\.so[.0-9]*\ =\>\ (/[^ ]+) ]] || fail "$plugin does not load libfabric"
libfabric=${BASH_REMATCH[1]}
if [[ -v LIBFABRIC_PREFIX && $(realpath "$libfabric") != "$(realpath "$LIBFABRIC_PREFIX")"/* ]]; then
    fail "$plugin loads $libfabric, which is not in $LIBFABRIC_PREFIX"
fi
echo "${plugin##*/} exports $symbol and loads $libfabric"
