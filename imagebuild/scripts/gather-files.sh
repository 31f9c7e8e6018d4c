#!/usr/bin/env bash
# Copies the files and folders that $FILES/paths names into $OUT, each under its own path.
set -euo pipefail

mapfile -t -d '' paths <"$FILES/paths"
mkdir "$OUT"
cd /
for ((first = 0; first < ${#paths[@]}; first += 400)); do
    cp --archive --parents -- "${paths[@]:first:400}" "$OUT"
done
