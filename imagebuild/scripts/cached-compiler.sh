#!/usr/bin/env bash
# Stands in for the compiler $real, and sends its compiles through the command in $ccache.
#
# ccache's direct and depend modes miss a header that has come to hide another, so only its
# preprocessor mode is used. That mode hashes what the preprocessor prints, which is not all that
# shapes an object. So this script adds the rest: the bytes of each file that is read, the commands
# that the compiler's driver runs, and the programs behind them. Where it cannot, nothing is cached.
# shellcheck disable=SC2154  # with-ccache.sh sets real, work and ccache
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

# Prints a hash of a program and its libraries. They are large, so it is computed once.
describe_program() {
    local note=$work/programs/$2-${1//\//%}
    if [[ ! -f $note ]]; then
        { echo "$1" && { ldd "$1" 2>/dev/null | grep -o '/[^ ]*' || true; }; } |
            xargs -d '\n' sha256sum >"$note.$$" && mv "$note.$$" "$note" || return
    fi
    echo "$(<"$note")"
}

# Prints the commands that the driver would run, and a hash of each file that they name. These show
# what `-march=native` and a configuration file stand for, the assembler, and the GPU's libraries.
describe_commands() {
    local line words word programs=("$real") files=() path changed commands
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
            printf '%s ' "$word"
            [[ ${word#*=} == "$output" || ! -f ${word#*=} ]] || files+=("${word#*=}")
        done
    done <<<"$commands"
    stat --dereference --format='%s-%Z %n' "${programs[@]}" | while read -r changed path; do
        describe_program "$path" "$changed" || exit
    done || return
    [[ ${#files[@]} == 0 ]] || sha256sum -- "${files[@]}"
}

# Runs the preprocessor for ccache, and adds a hash of each file that it read to standard error,
# which ccache hashes too. Comments and columns reach an object through its debugging information.
preprocess() {
    local word arguments=() path files=()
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
    # Inline assembly can read files too.
    LC_ALL=C grep -aqE '\.(incbin|include)([^[:alnum:]_]|$)' "$output"
    [[ $? == 1 ]] || return 1
    while IFS=\" read -r _ path _; do
        [[ ! -f $path ]] || files+=("$path")
    done < <(LC_ALL=C grep -a '^# 1 "' "$output")
    [[ ${#files[@]} -gt 0 ]] && sha256sum -- "${files[@]}" >&2
}

find_output "$@"
# ccache starts this script again, as its preprocessor and then as its compiler. The compiler gets
# the build's own arguments and not ccache's, since clang puts a hash of them into GPU code.
if [[ -v IMAGEBUILD_ARGUMENTS ]]; then
    export LD_LIBRARY_PATH=$IMAGEBUILD_LIBRARY_PATH
    [[ " $* " == *" -E "* ]] || eval "compiler $IMAGEBUILD_ARGUMENTS"
    preprocess "$@"
elif is_cacheable "$@" && commands=$(describe_commands "$@" | sha256sum); then
    unset "${!CCACHE_@}"
    export IMAGEBUILD_ARGUMENTS="${*@Q}" IMAGEBUILD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}
    CCACHE_COMPILERCHECK=string:${commands%% *} exec "${ccache[@]}" "$0" "$@"
else
    compiler "$@"
fi
