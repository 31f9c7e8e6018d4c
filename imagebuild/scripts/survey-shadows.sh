#!/bin/bash
# Lists where this process's variables lead past the prefixes in $SURVEYED to a namesake in the base.
#
#   shadowed  WHERE  VARIABLE  THEIRS  OURS
set -u
shopt -s nullglob extglob
read -ra prefixes <<<"$SURVEYED"

is_ours() {
    local prefix
    for prefix in "${prefixes[@]}"; do
        [[ $1/ != "$prefix"/* ]] || return 0
    done
    return 1
}

report() {
    printf '\nshadowed\t%s\t%s\t%s\t%s\n' "$WHERE" "$@"
}

# search VARIABLE FILE... reports each file whose name that search path finds elsewhere first.
search() {
    local ours folder folders found
    IFS=: read -ra folders <<<"${!1:-}"
    for ours in "${@:2}"; do
        for folder in "${folders[@]}"; do
            found=$folder/${ours##*/}
            [[ -f $found ]] || continue
            [[ $found -ef $ours ]] || is_ours "$folder" || report "$1" "$found" "$ours"
            break
        done
    done
}

libraries=()
modules=()
for prefix in "${prefixes[@]}"; do
    search PATH "$prefix"/{bin,sbin}/*
    libraries+=("$prefix"/lib/lib*.so*)
    modules+=("$prefix"/lib/!(python*)/*.so)
done
search LD_LIBRARY_PATH "${libraries[@]}"

# A variable such as LD_PRELOAD or NCCL_NET_PLUGIN that names the base's copy of a library.
for variable in LD_PRELOAD $(compgen -e -X '!*_PLUGIN'); do
    value=${!variable:-}
    for found in ${value//[:,]/ }; do
        if [[ $found != /* || ! -f $found ]] || is_ours "$found"; then
            continue
        fi
        name=${found##*/} namesake=
        for ours in "${libraries[@]}"; do
            [[ ! $found -ef $ours ]] || continue 2
            [[ ${ours##*/} != "${name%%.so*}".so* ]] || namesake=$ours
        done
        [[ -z $namesake ]] || report "$variable" "$found" "$namesake"
    done
done

# A variable such as MPI_HOME or UCX_MODULE_DIR that still names the base's installation.
for variable in $(compgen -e); do
    folder=${!variable}
    if [[ $variable == @(*LIBRARY_PATH|PWD|OLDPWD) || $folder != /* || ! -d $folder ]] || is_ours "$folder"; then
        continue
    fi
    for ours in "${libraries[@]}" "${modules[@]}"; do
        for found in "$folder"/{,lib/,lib64/}"${ours##*/}"; do
            if [[ -f $found && ! $found -ef $ours ]]; then
                report "$variable" "$found" "$ours"
                continue 3
            fi
        done
    done
done
