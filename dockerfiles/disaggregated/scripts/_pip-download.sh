#!/usr/bin/env bash
# Brings the files of pins.txt into the folder $1, and verifies them. imagebuild itself does this on the host.
#
# With no pins.txt, pip chooses them for requirements.txt. INDEX and EXTRA_INDEXES are the recipe's.
set -euo pipefail

here=$(dirname "$0")
mkdir -p "$1"
export PIP_BREAK_SYSTEM_PACKAGES=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_PREFER_BINARY=1
unset PIP_CONSTRAINT PIP_REQUIRE_VIRTUALENV PIP_USER
export PIP_INDEX_URL=${PIP_INDEX_URL:-${INDEX:-}}
export PIP_EXTRA_INDEX_URL="${EXTRA_INDEXES:-}${PIP_EXTRA_INDEX_URL:+ $PIP_EXTRA_INDEX_URL}"

# Prints NAME==VERSION, or the requirement instead if that gives the package's URL.
as_requirement() {
    local name=${1%%==*} url
    url=$(sed -En "s/^${name//[-_.]/[-_.]}(\[.*\])? ?@ ([^ ]+).*/\2/Ip" "$here/requirements.txt")
    echo "${url:+$name @ }${url:-$1}"
}

installed() {
    python3 -m pip list --format=freeze
}

if [[ -e $here/pins.txt ]]; then
    while read -r release file sha256 _; do
        [[ $file == from-base ]] || echo "$(as_requirement "$release") --hash=$sha256"
    done <"$here/pins.txt" >"$here/wanted.txt"
else
    echo "warning: these pip packages are not pinned. Run \`imagebuild lock\`." >&2
    # This stage is thrown away. Only a requirement itself may move one of the base's packages.
    installed >"$here/before.txt"
    python3 -m pip install --no-deps --requirement "$here/requirements.txt"
    installed | awk -F == 'NR == FNR { base[$1]; next } $1 in base' "$here/before.txt" - >"$here/held.txt"
    python3 -m pip install --constraint "$here/held.txt" --requirement "$here/requirements.txt"
    installed | while read -r release; do
        grep -qxF "$release" "$here/before.txt" || as_requirement "$release"
    done >"$here/wanted.txt"
fi

if [[ -s $here/wanted.txt ]]; then
    python3 -m pip download --no-deps --dest "$1" --requirement "$here/wanted.txt"
fi
