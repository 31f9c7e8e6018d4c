#!/usr/bin/env bash
# Asks the image's loader about every ELF file under $FOLDERS. Fields are separated by tabs.
#
#   has   FILE   REAL-PATH             a shared library in one of the folders
#   gets  FILE   NAME   REAL-PATH      what FILE loads for NAME; the path is empty if nothing
#   lacks FILE   MESSAGE               a symbol version that FILE does not find
set -euo pipefail
export LC_ALL=C
declare -A real

report() {
    local line name path
    while read -r line; do
        name=${line%% => *} path=${line#* => }
        if [[ $line == *"version "*"not found"* ]]; then
            printf 'lacks\t%s\t%s\n' "$1" "$line"
        elif [[ $path == "not found" ]]; then
            printf 'gets\t%s\t%s\t\n' "$1" "$name"
        elif [[ $line == *" => "* && $name == "${2:-$name}" ]]; then
            path=${path% (0x*}
            [[ -n ${real[$path]:-} ]] || real[$path]=$(realpath -- "$path")
            printf 'gets\t%s\t%s\t%s\n' "$1" "$name" "${real[$path]}"
        fi
    done
}

command -v ldd >/dev/null
for folder in $FOLDERS; do
    files=$(mktemp)
    find -H "$folder" -xtype f -print0 >"$files"
    while IFS= read -r -d '' file; do
        IFS= read -r -n 4 -d '' magic <"$file" || true
        [[ ${magic:-} == $'\x7fELF' ]] || continue
        [[ -L $file ]] || report "$file" < <(ldd "$file" 2>&1)
        [[ ${file##*/} == lib*.so* ]] || continue
        printf 'has\t%s\t%s\n' "$file" "$(realpath -- "$file")"
        # What any program gets that asks for this library, whether or not one of ours does.
        if [[ ${file%/*} == "$folder/lib" ]]; then
            report "$file" "${file##*/}" < <(LD_PRELOAD=${file##*/} LD_TRACE_LOADED_OBJECTS=1 /bin/true 2>&1)
        fi
    done <"$files"
done
