#!/usr/bin/env bash
# Functions of dev.sh for comparing folders. A base need have only bash, find and the core utilities.

export DEV=/imagebuild/.dev

# Lists a folder: each file as the stamp $2, in the format of find, a space and its name.
listing() {
    (cd "$1" && find . -mindepth 1 -type d -printf 'folder %p\0' -o -printf "$2 %p\0") | LC_ALL=C sort -z
}

# The same, with a stamp that every change to a file alters.
exact_listing() {
    listing "$1" %C@,%T@,%s
}

# Prints the entries of the listing $1 that the listing $2 does not have.
only_in() {
    LC_ALL=C comm -z -23 "$1" "$2"
}

# Reads a listing into the array $1, without its stamps.
read_names() {
    local -n into=$1
    mapfile -d '' -t into
    into=("${into[@]#* }")
}

# Runs a command on the names in the array $1, a few at a time.
for_names() {
    local -n all=$1
    local start
    shift
    for ((start = 0; start < ${#all[@]}; start += 500)); do
        "$@" "${all[@]:start:500}"
    done
}

is_folder() {
    [[ -d $1 && ! -L $1 ]]
}

exists() {
    [[ -e $1 || -L $1 ]]
}

# Prints each file under the current folder that may have been linked from the object file $1.
linked_after() {
    local path magic
    while IFS= read -r -d '' path; do
        exists "$DEV/pristine/$path" && continue
        LC_ALL=C read -r -n 4 magic <"$path" || true
        [[ $path != *.a && $path != *.la && $magic != $'\x7f'ELF ]] || printf '%s\0' "$path"
    done < <(find . -type f -newer "$1" '(' -perm -100 -o -name '*.a' -o -name '*.la' -o -name '*.so*' ')' -print0)
}

# Makes the folder $2 equal to $1. The file $3 lists what $2 held, if that is known.
mirror() {
    # shellcheck disable=SC2034  # it is passed by name
    local names
    exact_listing "$1" >"$DEV/wanted"
    if [[ -e $3 ]]; then
        mv "$3" "$DEV/held"
        read_names names < <(only_in "$DEV/held" "$DEV/wanted")
        (cd "$2" && for_names names rm -rf)
        # A new folder is copied whole, and its files once more.
        read_names names < <(only_in "$DEV/wanted" "$DEV/held")
        (cd "$1" && for_names names cp --archive --parents --remove-destination --target-directory "$2")
    else
        find "$2" -mindepth 1 -delete
        cp --archive "$1/." "$2"
    fi
    mv "$DEV/wanted" "$3"
}
