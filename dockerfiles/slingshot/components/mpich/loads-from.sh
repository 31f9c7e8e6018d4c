#!/usr/bin/env bash
# Usage: loads-from.sh FILE LIBRARY FOLDER. Fails unless FILE loads LIBRARY from within FOLDER.
set -euo pipefail
file=$1 library=$2 folder=$3

if [[ ! $(ldd "$file") =~ $library\.so[.0-9]*\ =\>\ (/[^ ]+) ]]; then
    echo "error: $file does not load $library" >&2
    exit 1
fi
loaded=${BASH_REMATCH[1]}
if [[ $(realpath "$loaded") != "$(realpath "$folder")"/* ]]; then
    echo "error: $file loads $loaded, which is not in $folder" >&2
    exit 1
fi
echo "${file##*/} loads $loaded"
