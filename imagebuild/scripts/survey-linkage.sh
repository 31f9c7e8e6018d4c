#!/usr/bin/env bash
# A later round of the image check, as a user: runs survey-loader.sh through the command $THROUGH.
# Without that, or if it does not hand over, the survey runs directly.
#
#   refused  STATUS    the entry point ended without running the survey; the status is empty if it hung
#   said     LINE      what it printed then
# shellcheck disable=SC2153  # imagebuild sets $FILES
set -euo pipefail
answers=/dev/shm/imagebuild-answers
said=/dev/shm/imagebuild-said
finished=/dev/shm/imagebuild-finished

# The engine gives an unknown user the home /. On a cluster, users can write to theirs.
if [[ ${HOME:-/} == / ]]; then
    export HOME=/dev/shm/home
    mkdir "$HOME"
fi

if [[ -n $THROUGH ]]; then
    eval "set -- $THROUGH"
    "$@" </dev/null &>"$said" &
    while kill -0 $! 2>/dev/null && [[ ! -e $finished && (-e $answers || $SECONDS -lt 120) ]]; do
        sleep 0.05
    done
    if [[ ! -e $finished ]]; then
        status=
        kill -KILL $! 2>/dev/null || { wait $! && status=0 || status=$?; }
        printf 'refused\t%s\n' "$status"
        while IFS= read -r line || [[ -n $line ]]; do
            printf 'said\t%s\n' "${line//$'\t'/ }"
        done <"$said"
    fi
fi
[[ -e $finished ]] || THROUGH='' bash "$FILES/survey-loader.sh"
cat "$answers"
