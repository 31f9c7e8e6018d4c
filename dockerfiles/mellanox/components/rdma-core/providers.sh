#!/usr/bin/env bash
# Fails unless the libibverbs that programs get is in $PREFIX, and can load each of its providers.
# libibverbs loads them only once it has found a NIC, so its steps are taken here.
set -euo pipefail
shopt -s nullglob
export LC_ALL=C

fail() {
    echo "error: $*" >&2
    exit 1
}

# Prints what the loader does for the libraries $1, with every symbol bound.
trace() {
    LD_PRELOAD=$1 LD_TRACE_LOADED_OBJECTS=1 LD_WARN=yes LD_BIND_NOW=yes /bin/true 2>&1 || true
}

[[ $(trace libibverbs.so.1) =~ libibverbs\.so\.1\ =\>\ (/[^ ]+) ]] || fail "there is no libibverbs.so.1"
verbs=${BASH_REMATCH[1]}
[[ $(realpath "$verbs") == "$(realpath "$PREFIX")"/* ]] || fail "programs load $verbs, which is not in $PREFIX"
pattern=$(grep -aoE -m 1 '/[^[:cntrl:]]*/lib%s-rdmav[0-9]+\.so' "$verbs") || fail "$verbs names no folder of providers"
suffix=${pattern##*%s}

names=()
for provider in "${pattern%/*}"/lib*-rdmav*.so; do
    name=${provider##*/lib}
    name=${name%-rdmav*}
    if [[ $provider != *"$suffix" ]]; then
        # Some vendors bring a file for each interface. Theirs are links with an absolute path.
        [[ $(readlink "${pattern/\%s/$name}") != /* ]] || continue
        fail "$(readlink -f "$provider") is for another release of rdma-core: this one loads only lib$name$suffix." \
            "Give rdma-core a version that the vendor's library supports."
    fi
    if problem=$(grep -m 1 -E 'cannot be preloaded|not found|undefined symbol' <<<"$(trace "$provider")"); then
        fail "$verbs cannot load its provider $provider: $problem"
    fi
    grep -qsE "^[[:space:]]*driver[[:space:]]+(/.*/lib)?${name}[[:space:]]*\$" /etc/libibverbs.d/* /dev/null ||
        fail "libibverbs never loads $provider: no file in /etc/libibverbs.d says 'driver $name'"
    names+=("$name")
done
[[ ${#names[@]} -gt 0 ]] || fail "$verbs has no provider in ${pattern%/*}"
echo "$verbs loads ${names[*]}"
