#!/usr/bin/env bash
# Fails unless $PREFIX has a plugin that RCCL can use. ANP links without checking for undefined
# symbols, so a clean link proves little.
set -euo pipefail
export LC_ALL=C

fail() {
    echo "error: $*" >&2
    exit 1
}

plugin=$(find -L "$PREFIX"/{lib,build} -maxdepth 1 \( -name librccl-anp.so -o -name librccl-net.so \) \
    -print -quit 2>/dev/null) || true
[[ -n $plugin ]] || fail "$PREFIX has neither librccl-anp.so nor librccl-net.so"

if command -v nm >/dev/null; then
    symbols=$(nm --dynamic --defined-only "$plugin")
else
    symbols=$(tr '\0' '\n' <"$plugin" | grep -a '^nccl') || true
fi
[[ $symbols =~ ncclNetPlugin_v[0-9]+ ]] || fail "$plugin exports no ncclNetPlugin_v<N>"
symbol=${BASH_REMATCH[0]}

[[ $(ldd "$plugin") =~ libionic\.so[.0-9]*\ =\>\ (/[^ ]+) ]] || fail "$plugin does not load libionic"
echo "${plugin##*/} exports $symbol and loads ${BASH_REMATCH[1]}"

if [[ ${NCCL_NET_PLUGIN:-} == librccl-@(anp|net).so && $NCCL_NET_PLUGIN != "${plugin##*/}" ]]; then
    fail "NCCL_NET_PLUGIN names $NCCL_NET_PLUGIN. Give anp's \`version\` beside its commit."
fi
