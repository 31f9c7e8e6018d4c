#!/usr/bin/env bash
# Opens a shell, or runs $COMMAND, where the step's $SCRIPT would run.
set -euo pipefail

export FILES=${SCRIPT%/*} JOBS=${JOBS:-$(nproc)}
if [[ $SCRIPT == */build.sh && ${HOME:-/root} != /root ]]; then
    export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local} RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
fi
export OUT=$FILES/out HOME=/root
# shellcheck source=/dev/null
source "$FILES/_gpu-targets.sh"
[[ -n ${PREFIX:-} ]] || unset PREFIX
mkdir -p "$OUT" "${PREFIX:-$OUT}"
folder=$OUT
[[ $SCRIPT != */build.sh ]] || folder=$FILES/source/$SUBDIR
mkdir -p "$folder"
cd "$folder"

[[ -z $COMMAND ]] || exec bash -c "$COMMAND"
echo "To run the step here: bash -euo pipefail $SCRIPT" >&2
exec bash
