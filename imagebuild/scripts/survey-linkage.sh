#!/usr/bin/env bash
# Asks the image's loader about every ELF file under $FOLDERS. Fields are separated by tabs.
#
#   has   FILE   REAL-PATH             a shared library in one of the folders
#   gets  FILE   NAME   REAL-PATH      what FILE loads for NAME; the path is empty if nothing
#   lacks FILE   MESSAGE               a symbol version that FILE does not find
#
# It then runs survey-shadows.sh in each of the ways in which users enter the image.
# shellcheck disable=SC2016,SC2153  # inner shells expand their own $0, and imagebuild sets $FILES
set -euo pipefail
shopt -s extglob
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

# A preloaded library comes before every search path.
preloaded="${LD_PRELOAD:-} $(cat /etc/ld.so.preload 2>/dev/null || true)"
for path in ${preloaded//:/ }; do
    if [[ $path == /* && -e $path ]]; then
        printf 'gets\t%s\t%s\t%s\n' "the base's preload" "${path##*/}" "$(realpath -- "$path")"
    fi
done

# survey_shadows WHERE COMMAND... runs the survey behind COMMAND, which may never return.
survey_shadows() {
    local said tenths
    said=$(mktemp)
    WHERE=$1 "${@:2}" "$FILES/survey-shadows.sh" </dev/null >"$said" 2>/dev/null &
    for ((tenths = 0; tenths < 600; tenths++)); do
        kill -0 $! 2>/dev/null || break
        sleep 0.1
    done
    kill -KILL $! 2>/dev/null || true
    cat "$said"
}

# Only an entry point that hands over to its arguments is run. Any other is an application.
hands_over() {
    local word
    for word in "$@"; do
        if [[ $word == ?(*/)env || $word == *\$?(\{)@* ]]; then
            return 0
        fi
        [[ -f $word ]] || word=$(type -P -- "$word") || continue
        if grep -qIE '\$\{?@' -- "$word"; then
            return 0
        fi
    done
    return 1
}

chmod +x "$FILES/survey-shadows.sh"
export SURVEYED=$FOLDERS
survey_shadows "" bash
survey_shadows "in a login shell" bash -lc 'exec bash "$0"'
survey_shadows "in an interactive shell" bash -ic 'exec bash "$0"'
LD_LIBRARY_PATH=$ROCM_PATH/lib:${LD_LIBRARY_PATH:-} survey_shadows "with ROCm's lib first" bash
eval "set -- ${ENTRY_POINT:-}"
if hands_over "$@"; then
    survey_shadows "behind the entry point" "$@"
fi
