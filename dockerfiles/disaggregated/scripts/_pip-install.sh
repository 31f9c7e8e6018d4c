#!/usr/bin/env bash
# Installs the files in the folder $1 into the image's Python. It resolves nothing, and needs no network.
#
# Each line of pins.txt is "NAME==VERSION from-base" or "NAME==VERSION FILE sha256:HASH [replaces-base]".
# With no pins.txt, every file is installed.
set -euo pipefail
shopt -s nullglob

here=$(dirname "$0")
folder=$1
cd / # Python would also find packages in the working directory.

if ! python3 -c 'import pip' 2>/dev/null; then
    echo "error: the image has no python3 with pip. Add python3-pip to its apt packages." >&2
    exit 1
fi
# The base's own settings, such as PIP_USER or a constraints file, are for its users.
unset "${!PIP_@}"
export PIP_CONFIG_FILE=/dev/null PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore
export PYTHONUSERBASE=${PYTHONUSERBASE:-${HOME:-/root}/.local}

# Prints the name and the version of each package, and "unremovable" after one that apt installed.
packages() {
    python3 - <<'PYTHON'
import re, sys
from importlib import metadata
print("python", "%d.%d" % sys.version_info[:2])
for each in reversed(list(metadata.distributions())):
    if each.metadata and each.metadata["Name"]:
        name = re.sub(r"[-_.]+", "-", each.metadata["Name"]).lower()
        print(name, each.version, "" if each.read_text("RECORD") else "unremovable")
PYTHON
}

declare -A versions states
while read -r name version state; do
    versions[$name]=$version states[$name]=$state
done < <(packages)

wheels=() archives=() on_top=() new_wheels=()
# Two packages may hold one module, as triton and pytorch-triton-rocm do. pip would not say so.
warn_of_overwriting() {
    python3 - "$@" <<'PYTHON'
import os, sys, sysconfig, zipfile
for wheel in sys.argv[1:]:
    paths = (os.path.join(sysconfig.get_path("purelib"), name) for name in zipfile.ZipFile(wheel).namelist())
    for path in [path for path in paths if os.path.isfile(path)][:1]:
        print("imagebuild: warning:", os.path.basename(wheel), "overwrites files of the base, such as", path)
PYTHON
}

# add NAME FILE
add() {
    if [[ -z ${versions[$1]:-} && $2 == *.whl ]]; then
        new_wheels+=("$folder/${2##*/}")
    fi
    if [[ ${states[$1]:-} == unremovable ]]; then
        on_top+=("$1") # pip's folder comes before apt's on Python's path.
    elif [[ $2 == *.whl ]]; then
        wheels+=("$1")
    else
        archives+=("$1")
    fi
}

if [[ -e $here/pins.txt ]]; then
    remedy="Run \`imagebuild lock --update pip\`."
    while read -r release file _ replaces; do
        name=${release%%==*} pinned=${release#*==}
        found=${versions[$name]:-}
        if [[ $name == python && $found != "$pinned" ]]; then
            echo "error: the pip packages were locked for Python $pinned, and the image has $found. $remedy" >&2
            exit 1
        elif [[ $file == from-base && -z $found ]]; then
            echo "error: the pip packages were locked for a base with $name, and the image has none. $remedy" >&2
            exit 1
        elif [[ $file == from-base || (-n $found && -z $replaces) ]]; then
            [[ $found == "$pinned" ]] ||
                echo "imagebuild: warning: the lock expects $name $pinned, and the image has $found. $remedy"
        else
            [[ -z $found ]] || echo "imagebuild: package: $name $found -> $pinned"
            add "$name" "$file"
        fi
    done <"$here/pins.txt"
else
    for file in "$folder"/*; do
        name=${file##*/} && name=${name%%-[0-9]*} && name=${name//[_.]/-}
        add "${name,,}" "$file"
    done
fi

# By name, since `pip freeze` would show a package that was installed by its path as that path.
pip_install() {
    bash "$here/_guard.sh" python3 -m pip install --disable-pip-version-check --no-cache-dir \
        --no-warn-script-location --no-index --find-links "$folder" --pre --no-deps \
        --no-build-isolation --force-reinstall "$@"
}

warn_of_overwriting "${new_wheels[@]}"
# Source archives come last, since the wheels include what builds them.
[[ ${#wheels[@]} == 0 ]] || pip_install "${wheels[@]}"
[[ ${#on_top[@]} == 0 ]] || pip_install --ignore-installed "${on_top[@]}"
[[ ${#archives[@]} == 0 ]] || pip_install "${archives[@]}"

# An old source archive states its dependencies only once it is built, so the pins may lack some.
for name in "${archives[@]}"; do
    if grep -iE "^${name//-/[-_.]} [^ ]+ (requires|has requirement) " < <(python3 -m pip check) >&2; then
        echo "error: the source archive of $name did not state all that it needs. List that in pip too." >&2
        exit 1
    fi
done

rm -r "$here"
# On BuildKit the folder is mounted, and is in no layer.
if [[ -w $folder ]]; then
    rm -r "$folder"
fi
