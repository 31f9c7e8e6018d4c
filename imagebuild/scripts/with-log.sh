#!/usr/bin/env bash
# Runs a command under BuildKit, which drops output, and keeps a copy of that output in a cache mount.
set -uo pipefail

copy=/dev/imagebuild-log/log
exec 3> >(exec tee "$copy")
tee=$!
"$@" >&3 2>&3 3>&-
status=$?
exec 3>&-

# A server that the script left running may hold the pipe open for ever.
(sleep 5 && kill "$tee") &>/dev/null &
wait "$tee"

# BuildKit drops nothing of the first 200 KiB.
(($(wc -c <"$copy") > 190000)) || rm "$copy"
exit "$status"
