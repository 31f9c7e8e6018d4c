#!/usr/bin/env bash
# Fails unless the image's libibverbs loads Broadcom's provider for bnxt_re, and no other.
set -euo pipefail
export LC_ALL=C

fail() {
    echo "error: $*" >&2
    exit 1
}

# Prints what the loader does for the libraries $1, with every symbol bound.
trace() {
    LD_PRELOAD=$1 LD_TRACE_LOADED_OBJECTS=1 LD_WARN=yes LD_BIND_NOW=yes /bin/true 2>&1 || true
}

# libibverbs looks for providers only once it has found a NIC, so its steps are taken here: it reads
# the drivers' names from /etc/libibverbs.d, fills each into a path that is compiled into it, and
# searches the loader's path if that file is missing.
drivers=$(sed -sn 's|^[[:space:]]*driver[[:space:]]\+\([^[:space:]]*bnxt_re\)[[:space:]]*$|\1|p' /etc/libibverbs.d/* | sort -u) || true
[[ -n $drivers ]] || fail "libibverbs never loads libbnxt_re: no file in /etc/libibverbs.d says 'driver bnxt_re'"
verbs=$(trace libibverbs.so.1 | sed -n 's/.*libibverbs\.so\.1 => \([^ ]*\).*/\1/p')
[[ -f $verbs ]] || fail "there is no libibverbs.so.1"
pattern=$(grep -aoE -m 1 '/[^[:cntrl:]]*/lib%s-rdmav[0-9]+\.so' "$verbs") || fail "$verbs names no folder of providers"

for driver in $drivers; do
    if [[ $driver == /* ]]; then
        provider=$driver${pattern##*%s}
    else
        provider=${pattern/\%s/$driver}
        [[ -e $provider ]] || provider=${provider##*/}
    fi
    loading=$(trace "$provider")
    if problem=$(grep -m 1 -E 'cannot be preloaded|not found|undefined symbol' <<<"$loading"); then
        fail "$verbs cannot load its provider $provider: $problem"
    fi
    [[ $provider == /* ]] || provider=$(awk -v name="$provider" '$1 == name { print $3 }' <<<"$loading")
    provider=$(realpath "$provider")
    [[ $provider == "$(realpath "${PREFIX:-/usr/local}")"/* && $provider != */libibverbs/* ]] ||
        fail "$verbs loads $provider, which is not Broadcom's library"
    LD_PRELOAD="$verbs $provider" LD_BIND_NOW=yes /bin/true || fail "$provider fails as it is loaded"
done

echo "$verbs loads $provider${VERSION:+, of release $VERSION}"
