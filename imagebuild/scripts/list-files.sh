#!/usr/bin/env bash
# Describes each file of the image in $OUT/listing. $FILES/paths names the image's volumes.
set -euo pipefail

roots=(/)
while IFS= read -r -d '' volume; do
    roots+=("$(realpath -- "$volume")")
done <"$FILES/paths"

mkdir "$OUT"
# The engine mounts these files of its own. -xdev keeps out of the folders that it mounts.
find "${roots[@]}" -xdev '(' -path "$FILES" -o -path "$OUT" -o -path /etc/hosts \
    -o -path /etc/hostname -o -path /etc/resolv.conf -o -path /run/.containerenv ')' -prune \
    -o -printf '%y %C@ %s %m %U %G %T@ %p\0' >"$OUT/listing"
