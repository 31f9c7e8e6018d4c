#!/usr/bin/env bash
# Runs a command under BuildKit, which drops output, and keeps a copy of that output in a cache mount.
set -uo pipefail

exec 3> >(exec tee /dev/imagebuild-log/log)
tee=$!
"$@" >&3 2>&3 3>&-
status=$?
exec 3>&-

# A server that the script left running may hold the pipe open for ever.
(sleep 5 && kill "$tee") &>/dev/null &
wait "$tee"
exit "$status"
