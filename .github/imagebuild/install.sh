#!/usr/bin/env bash
# Installs the imagebuild that requirements.txt names, into a new virtual environment at $1.
set -euo pipefail
requirements=${BASH_SOURCE[0]%/*}/requirements.txt

fail() {
    echo "error: $1" >&2
    exit 1
}

for python in python3 python3.{14,13,12,11} ""; do
    [[ -n $python ]] || fail "this runner needs Python 3.11 or later on its PATH, with the venv module"
    "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
done
"$python" -m venv "$1"
"$1/bin/pip" install --quiet --requirement "$requirements"
[[ -x $1/bin/imagebuild ]] || fail "$requirements does not say where to install imagebuild from"
