#!/usr/bin/env bash
# `make install` for a `rebuild` script, which is quick for a project of automake and libtool.
#
# After one edit, plain make links every library and program that uses the edited library, and
# `make install` links all of them again. Neither is needed while that library has the same symbols.
set -euo pipefail
# shellcheck source=imagebuild/scripts/dev-files.sh
source /imagebuild/.dev/dev-files.sh
# shellcheck source=/dev/null
source "$DEV/settings.sh"

# Prints what the users of the shared library $1, a .la file, depend on.
interface() {
    local folder name
    folder=$(dirname "$1") name=$(sed -n "s/^dlname='\(.*\)'/\1/p" "$1")
    grep -qx "old_library=''" "$1" && cat "$1" &&
        nm --dynamic --defined-only --format=posix "$folder/.libs/$name" | sed 's/ \([TW]\) .*/ \1/; s/ \(.\) [0-9a-f]* / \1 /'
}

# Stands in for libtool, which is $1. A library with the same interface keeps its time.
link() {
    local output before=''
    [[ " $* " == *" -rpath "* && " $* " =~ \ --mode=link\ .*-o\ ([^ ]+\.la)\  ]] || exec bash "$@"
    output=${BASH_REMATCH[1]}
    [[ ! -e $output ]] || before="$(stat --format=%y "$output")"$'\n'"$(interface "$output" || echo unknown)"
    bash "$@"
    if [[ ${before#*$'\n'} == "$(interface "$output" || true)" && -n $before ]]; then
        touch --date="${before%%$'\n'*}" "$output"
    else
        touch "$DEV/other-interface"
    fi
}

# Prints the folder of each makefile that has made something since the last result.
remade_folders() {
    local path
    while IFS= read -r -d '' path; do
        exists "$DEV/pristine/$SUBDIR/$path" && continue
        until [[ $path == . ]] || grep -qs '^install-am:' "$path/Makefile"; do
            path=${path%/*}
        done
        printf '%s\0' "$path"
    done < <(find . -type f -newer "$DEV/installed" -print0) | sort -zu
}

# Tells make that all that links to a shared library is up to date, as it now is.
date_links_alike() {
    local path linked=()
    while IFS= read -r -d '' path; do
        [[ $path == *.la ]] || path=${path%/.libs/*}/${path##*/}
        [[ ! -f $path ]] || linked+=("$path")
    done < <(find . -type f '(' -name '*.la' -o -path '*/.libs/*' -perm -100 ')' -print0)
    touch "$DEV/now"
    for_names linked touch --reference "$DEV/now"
}

# Hidden files and backups are an editor's.
only_code_was_edited() {
    [[ -z $(cd "$DEV/pristine" && find . ! -type d -newer "$DEV/installed" ! -path '*/.*' ! -name '*[~#]' \
        ! -regex '.*\.\(c\|cc\|cpp\|cu\|hip\)' -print -quit) ]]
}

if (($#)); then
    link "$@"
    exit
fi

if [[ -e libtool ]]; then
    make -j"$JOBS" LIBTOOL="$BASH $0 \$(top_builddir)/libtool"
    if [[ $REINSTALLS == false && ! -e $DEV/other-interface ]] && only_code_was_edited; then
        mapfile -d '' -t folders < <(remade_folders)
        date_links_alike
        for folder in "${folders[@]}"; do
            make -C "$folder" install-am
        done
        exit
    fi
    date_links_alike
else
    make -j"$JOBS"
fi
find "$PREFIX" ! -type d -delete
make install
rm -f "$DEV/other-interface"
