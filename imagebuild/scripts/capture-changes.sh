#!/usr/bin/env bash
# Runs $FILES/command.sh in a container, and gathers what it changed in /imagebuild-changes.
#
# A changed folder is marked there by a file .ib-kept in it, and a deleted NAME by a file .ib-gone.NAME.
# For _finish.sh, LOADER_FOLDERS names the prefixes. Then only the places that it and ldconfig write
# to are looked at, so that the size of the base does not matter.
set -euo pipefail

work=$FILES
changes=/imagebuild-changes
search=(-xdev -ignore_readdir_race '(' -path /proc -o -path /sys -o -path /dev -o -path /imagebuild
    -o -path "$work" -o -path /etc/hosts -o -path /etc/hostname -o -path /etc/resolv.conf ')' -prune
    -o -printf '%C@ %s %p\0')

if [[ -v LOADER_FOLDERS ]]; then
    shallow=(/etc /etc/{imagebuild,ld.so.conf.d,profile.d} /var/cache/ldconfig)
    while IFS=: read -r folder _; do
        [[ $folder != /* ]] || shallow+=("$folder")
    done < <(PATH=$PATH:/usr/sbin:/sbin ldconfig -v -N -X 2>/dev/null)
    for folder in $LOADER_FOLDERS; do
        shallow+=("$folder" "$folder/lib")
    done
    mapfile -t shallow < <(realpath --canonicalize-missing "${shallow[@]}")
fi

# Prints a record for each file: when it last changed, its size and its path.
list() {
    local folder roots=(/) depth=()
    if [[ -v LOADER_FOLDERS ]]; then
        depth=(-maxdepth 1)
        for folder in "${shallow[@]}"; do
            [[ ! -d $folder ]] || roots+=("$folder")
        done
    fi
    find "${roots[@]}" "${depth[@]}" "${search[@]}"
}

# Writes the records that only $work/before has to $work/old, and those of $work/after to $work/new.
compare() {
    cd "$work"
    if command -v sort >/dev/null && command -v comm >/dev/null; then
        LC_ALL=C sort -zu -T . -o before before
        LC_ALL=C sort -zu -T . -o after after
        LC_ALL=C comm -z -23 before after >old
        LC_ALL=C comm -z -13 before after >new
    else
        only_in before after >old
        only_in after before >new
    fi
}

# This is slow, but a base that has been stripped of sort is small.
only_in() {
    local record
    local -A others
    while IFS= read -r -d '' record; do others[$record]=1; done <"$2"
    while IFS= read -r -d '' record; do
        [[ -n ${others[$record]:-} ]] || printf '%s\0' "$record"
    done <"$1"
}

list >"$work/before"
(unset FILES LOADER_FOLDERS && exec bash "$work/command.sh") || exit
list >"$work/after"
compare

cd /
shopt -s nullglob
declare -A gathered changed_folders
add_marker() {
    : >"$1"
    gathered[$1]=1
}
while IFS= read -r -d '' record; do
    path=./${record#*/}
    if [[ -d $path && ! -L $path ]]; then
        changed_folders[${path%/}]=1
        add_marker "${path%/}/.ib-kept"
        continue
    fi
    if [[ -S $path && ! -L $path && $path != ./@(run|tmp)/* ]]; then
        echo "imagebuild: warning: ${path#.} is a socket, which no layer can hold"
    fi
    gathered[$path]=1
    case $path in
        # ldconfig's notes hold inode numbers, which differ each time. It does without them.
        ./var/cache/ldconfig/aux-cache) : >"$path" ;;
        # The layer gives this file a new time, which its bytecode has to know of.
        *.py)
            module=${path##*/}
            for bytecode in "${path%/*}/__pycache__/${module%.py}".*.pyc; do
                [[ -L ${bytecode%/*} ]] || gathered[$bytecode]=1
            done
            ;;
    esac
done <"$work/new"
while IFS= read -r -d '' record; do
    path=./${record#*/}
    folder=${path%/*}
    # What was inside a deleted folder needs no marker of its own.
    if [[ -n ${changed_folders[$folder]:-} && ! -e $path && ! -L $path ]]; then
        add_marker "$folder/.ib-gone.${path##*/}"
    fi
done <"$work/old"

mkdir "$changes"
paths=("${!gathered[@]}")
for ((first = 0; first < ${#paths[@]}; first += 400)); do
    cp --archive --link --parents "${paths[@]:first:400}" "$changes"
done
