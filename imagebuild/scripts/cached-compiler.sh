#!/usr/bin/env bash
# Stands in for the compiler $real, and sends its compiles through the command in $ccache.
#
# ccache's direct and depend modes miss a header that has come to hide another, so only its
# preprocessor mode is used. That mode hashes what the preprocessor prints, which is not all that
# shapes an object. So this script adds the rest: the bytes of each file that is read, the commands
# that the compiler's driver runs, and the programs behind them. Where it cannot, nothing is cached.
#
# For a small file, starting a program costs as much as compiling it, so this starts as few as it can.
# shellcheck disable=SC2154  # with-ccache.sh sets real, work, ccache and settings
set -uo pipefail

# The compiler gets the name that it was called by, as it would without us.
compiler() {
    exec -a "$0" "$real" "$@"
}

# An assembler's input is not preprocessed, and may name other files.
is_cacheable() {
    local word is_compile=false line="${*@Q}"
    [[ ${#line} -lt 100000 ]] || return 1 # It must fit in one variable.
    for word; do
        case $word in
            -c) is_compile=true ;;
            -E | -cc1* | @* | *.s | *.i | *.ii | *assembler | *cpp-output) return 1 ;;
        esac
    done
    $is_compile
}

# Sets $output to the file that -o names.
find_output() {
    local word previous=''
    output=''
    for word; do
        [[ $previous != -o ]] || output=$word
        previous=$word
    done
}

# Adds to $files a note with a hash of the program $1 and its libraries. They are large, so the note is
# written once for each size and time of change, which are in $2.
add_program() {
    local note=$work/programs/$2-${1//\//%}
    files+=("$note")
    [[ -f $note ]] || {
        { echo "$1" && { ldd "$1" 2>/dev/null | grep -o '/[^ ]*' || true; }; } |
            xargs -d '\n' sha256sum >"$note.$$" && mv "$note.$$" "$note"
    }
}

# Sets $files to a note of the commands that the driver would run, and to each file that they name. These
# show what `-march=native` and a configuration file stand for, the assembler, and the GPU's libraries.
describe_commands() {
    local line words word programs=("$real") kept=() path changed commands statuses
    files=("$work/commands.$$")
    commands=$(TMPDIR=$work TMP=$work compiler '-###' "$@" 2>&1 </dev/null) || return
    while IFS= read -r line; do
        [[ $line == " "* ]] || continue
        read -ra words <<<"${line//\"/}"
        if [[ ${words[0]} == /* ]]; then
            programs+=("${words[0]}")
        elif [[ ${words[0]} != "(in-process)" ]]; then
            programs+=("$(type -P "${words[0]}")")
        fi
        for word in "${words[@]:1}"; do
            [[ $word != *"$work"/* ]] || continue # The name of a temporary file is random.
            kept+=("$word")
            [[ ${word#*=} == "$output" || ! -f ${word#*=} ]] || files+=("${word#*=}")
        done
    done <<<"$commands"
    statuses=$(stat --dereference --format='%s-%Z %n' "${programs[@]}") || return
    while read -r changed path; do
        add_program "$path" "$changed" || return
    done <<<"$statuses"
    # ccache splits its list of files at each colon, and expands the variables in it.
    [[ ${files[*]} != *[:$]* ]] && printf '%s\n' "${kept[@]}" >"${files[0]}"
}

# Runs the preprocessor for ccache, and adds a hash of each file that it read to standard error,
# which ccache hashes too. Comments and columns reach an object through its debugging information.
preprocess() {
    local word arguments=() lines path files=()
    for word; do
        # Compressed, the output would hide the names of the files.
        [[ $word == --offload-compress ]] || arguments+=("$word")
    done
    if [[ -n $output ]]; then
        (compiler "${arguments[@]}") || return
    else
        output=$work/output.$$
        trap 'rm -f "$work/output.$$"' EXIT
        (compiler "${arguments[@]}") | tee "$output" || return
    fi
    lines=$(LC_ALL=C grep -aE '^# 1 "|\.(incbin|include)([^[:alnum:]_]|$)' "$output") || return
    [[ $lines != *.incbin* && $lines != *.include* ]] || return 1 # Inline assembly reads files too.
    while IFS=\" read -r _ path _; do
        [[ ! -f $path ]] || files+=("$path")
    done <<<"$lines"
    [[ ${#files[@]} -gt 0 ]] && sha256sum -- "${files[@]}" >&2
}

find_output "$@"
# ccache starts this script again, as its preprocessor and then as its compiler. The compiler gets
# the build's own arguments and not ccache's, since clang puts a hash of them into GPU code.
if [[ -v IMAGEBUILD_ARGUMENTS ]]; then
    export LD_LIBRARY_PATH=$IMAGEBUILD_LIBRARY_PATH
    [[ " $* " == *" -E "* ]] || eval "compiler $IMAGEBUILD_ARGUMENTS"
    preprocess "$@"
elif is_cacheable "$@" && describe_commands "$@"; then
    unset "${!CCACHE_@}"
    export IMAGEBUILD_ARGUMENTS="${*@Q}" IMAGEBUILD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}
    printf -v list '%s:' "${files[@]}"
    export "${settings[@]}" CCACHE_COMPILERCHECK=none "CCACHE_EXTRAFILES=${list%:}"
    exec "$ccache" "$0" "$@"
else
    compiler "$@"
fi
