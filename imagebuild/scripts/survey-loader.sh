#!/bin/bash
# Answers the questions in the file beside it. Only `open` runs any code of a file.
#
#   The question                    Its answer, with tabs between the fields
#   read  PATH                      unreadable PATH
#   start PROGRAM                   unstartable PROGRAM WHY
#   find  WILDCARD                  found PATH, and at last the word searched
#   load  FILE PRELOADS FOLDERS     loading FILE FORM, then what the loader says, then loaded STATUS
#   open  LIBRARY                   crashed STATUS LIBRARY
#   ask   NAME                      asking NAME, and then likewise
#   shadows PREFIXES                as survey-shadows.sh
#
# At the end, "real PATH REAL-PATH" follows for each path that the loader named.
set -uo pipefail
here=${0%/*}
exec >/dev/shm/imagebuild-answers
# An entry point may have left no tool on the path. The questions are about its own.
their_path=${PATH:-}
PATH=$their_path:/usr/bin:/bin
export LC_ALL=C
declare -A paths
wildcards=()

# Prints why the kernel would not start the program $1.
why_unstartable() {
    local path first interpreter argument rest
    path=$(PATH=$their_path type -P -- "$1") || path=$1
    if [[ $path != */* || ! -e $path ]]; then
        echo "$1 is not found"
    elif [[ ! -f $path || ! -x $path ]]; then
        echo "$path is not executable"
    elif [[ -r $path ]]; then
        IFS= read -r -n 255 first <"$path"
        IFS=$' \t' read -r interpreter argument rest <<<"${first#'#!'}"
        if [[ $first == '#!'* && $interpreter != "$1" ]]; then
            [[ $argument != -S ]] || argument=${rest%% *}
            [[ $interpreter != */env || $argument == -* || $argument == *=* ]] || interpreter=$argument
            why_unstartable "$interpreter" | sed 's/^/its interpreter /; s/\r/\\r/'
        elif [[ $first != $'\x7fELF'* ]]; then
            echo "$path has no #! line"
        fi
    fi
}

# trace FILE PRELOADS FOLDERS [VARIABLE=VALUE...]
trace() {
    local said status line
    said=$(
        export LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD="${LD_PRELOAD:-} $2" "${@:4}"
        [[ -z $3 ]] || export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$3
        exec "$loader" "$1" 2>&1 </dev/null
    )
    status=$?
    printf '%s\nloaded\t%s\n' "$said" "$status"
    paths[$1]=1
    while read -r line; do
        # The loader stands in for a program's interpreter, whether or not that exists.
        [[ $line != /*" => $loader "* || -e ${line%% => *} ]] || printf 'uninterpreted\t%s\n' "${line%% => *}"
        line=${line#* => }
        [[ $line != /*" (0x"* ]] || paths[${line% (0x*}]=1
    done <<<"$said"
}

load() {
    local form=unloadable
    "$loader" --verify "$1" &>/dev/null
    case $? in
        0) form=program ;;
        2) form=library ;;
    esac
    printf 'loading\t%s\t%s\n' "$1" "$form"
    if [[ $form == unloadable ]]; then
        printf 'loaded\t1\n'
    else
        trace "$@" LD_WARN=1 LD_BIND_NOW=1
    fi
}

# Runs a library's constructors and destructors, in a program that does nothing else.
open() {
    local status said=/dev/shm/imagebuild-opened lines
    read -r -t 60 status < <(LD_PRELOAD="${LD_PRELOAD:-} $1" /bin/true </dev/null &>"$said"; echo $?)
    if [[ ${status:-} != 0 ]]; then
        mapfile -t -n 1 lines <"$said"
        printf 'crashed\t%s\t%s\n' "${status:-unknown, since it hangs}${lines[0]:+: ${lines[0]//$'\t'/ }}" "$1"
    fi
}

loader=$(LD_TRACE_LOADED_OBJECTS=1 "$BASH" -c : | sed -n 's|^\s*\(/\S*/ld[-6]\S*\.so\.[0-9]*\) .*|\1|p')
[[ -n $loader ]] || printf 'no-loader\n'

while IFS=$'\x1f' read -r question subject preloads folders; do
    case $question in
        read) [[ -r $subject ]] || printf 'unreadable\t%s\n' "$subject" ;;
        start)
            why=$(why_unstartable "$subject")
            [[ -z $why ]] || printf 'unstartable\t%s\t%s\n' "$subject" "$why"
            ;;
        find) wildcards+=(-o -name "$subject") ;;
        load) [[ -z $loader || ! -r $subject ]] || load "$subject" "$preloads" "$folders" ;;
        open) open "$subject" ;;
        ask) [[ -z $loader ]] || { printf 'asking\t%s\n' "$subject" && trace /bin/true "$subject" ""; } ;;
        shadows)
            PATH=$their_path SURVEYED=$subject WHERE=${THROUGH:+behind the entry point} \
                "$BASH" "$here/survey-shadows.sh" </dev/null
            ;;
    esac
done <"$here/questions" 2>/dev/null

cd / || exit
if [[ ${#wildcards[@]} -gt 0 ]]; then
    find / \( -path /proc -o -path /sys -o -path /dev \) -prune \
        -o \( -false "${wildcards[@]}" \) -xtype f -printf 'found\t%p\n' 2>/dev/null
    echo searched
fi
named=("${!paths[@]}")
for ((first = 0; first < ${#named[@]}; first += 400)); do
    index=$first
    while IFS= read -r real; do
        printf 'real\t%s\t%s\n' "${named[index++]}" "$real"
    done < <(realpath --canonicalize-missing -- "${named[@]:first:400}")
done
: >/dev/shm/imagebuild-finished
