#!/usr/bin/env bash
# Runs a system component's install.sh on the image, and then takes away what it was given.
set -euo pipefail

FILES=$(dirname "$0")
export FILES OUT=$FILES/out

mkdir -p "$OUT"
cd "$OUT"
bash "$FILES/_run.sh" "$FILES/install.sh"
cd /

rm -rf "$FILES"
rmdir --ignore-fail-on-non-empty /imagebuild
