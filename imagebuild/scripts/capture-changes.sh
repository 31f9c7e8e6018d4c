#!/usr/bin/env bash
# Runs $FILES/command.sh, and gathers what it changed in the folder /imagebuild-changes.
#
# A changed folder is marked there by a file .ib-kept in it, and a deleted NAME by a file .ib-gone.NAME.
# For _finish.sh, LOADER_FOLDERS names the prefixes. Then only the places that it and ldconfig write
# to are looked at, so that the size of the base does not matter.
set -euo pipefail

work=$FILES
changes=/imagebuild-changes
search=(-xdev '(' -path /proc -o -path /sys -o -path /dev -o -path /imagebuild -o -path "$work"
    -o -path /etc/hosts -o -path /etc/hostname -o -path /etc/resolv.conf ')' -prune -o -printf '%C@ %s %p\0')

if [[ -v LOADER_FOLDERS ]]; then
    mapfile -t shallow < <(PATH=$PATH:/usr/sbin:/sbin ldconfig -v -N -X 2>/dev/null | sed -n 's|^\(/[^:]*\):.*|\1|p')
    for folder in $LOADER_FOLDERS; do
        shallow+=("$folder" "$folder/lib")
    done
    mapfile -t shallow < <(realpath --canonicalize-missing /var/cache/ldconfig "${shallow[@]}")
fi

# Prints a record for each file: when it last changed, its size and its path.
list() {
    if [[ -v LOADER_FOLDERS ]]; then
        local folder existing=()
        for folder in "${shallow[@]}"; do
            [[ ! -d $folder ]] || existing+=("$folder")
        done
        find / "${existing[@]}" -maxdepth 1 "${search[@]}"
        [[ ! -d /etc ]] || find /etc "${search[@]}"
    else
        find / "${search[@]}"
    fi
}

# Prints the records of $1 that $2 lacks. The loop is slow, but a base without sort is small.
only_in() {
    if command -v sort >/dev/null && command -v comm >/dev/null; then
        LC_ALL=C comm -z -23 <(LC_ALL=C sort -zu -T "$work" "$1") <(LC_ALL=C sort -zu -T "$work" "$2")
    else
        local -A known
        local line
        while IFS= read -r -d '' line; do known[$line]=1; done <"$2"
        while IFS= read -r -d '' line; do
            [[ -n ${known[$line]:-} ]] || printf '%s\0' "$line"
            known[$line]=1
        done <"$1"
    fi
}

list >"$work/before"
(unset FILES LOADER_FOLDERS && exec bash "$work/command.sh") || exit
list >"$work/after"
only_in "$work/after" "$work/before" >"$work/new"
only_in "$work/before" "$work/after" >"$work/old"

paths=()
declare -A changed_folders
add_marker() {
    : >"$1"
    paths+=("$1")
}
while IFS= read -r -d '' record; do
    path=/${record#*/}
    if [[ -d $path && ! -L $path ]]; then
        changed_folders[${path%/}/]=1
        add_marker "${path%/}/.ib-kept"
    else
        # ldconfig's notes hold inode numbers, which differ each time. It does without them.
        [[ $path != /var/cache/ldconfig/aux-cache ]] || : >"$path"
        paths+=("$path")
    fi
done <"$work/new"
while IFS= read -r -d '' record; do
    path=/${record#*/}
    folder=${path%/*}/
    # What was inside a deleted folder needs no marker of its own.
    if [[ -n ${changed_folders[$folder]:-} && ! -e $path && ! -L $path ]]; then
        add_marker "$folder.ib-gone.${path##*/}"
    fi
done <"$work/old"

mkdir "$changes"
for ((first = 0; first < ${#paths[@]}; first += 400)); do
    cp --archive --link --parents "${paths[@]:first:400}" "$changes"
done
