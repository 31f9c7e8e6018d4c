#!/usr/bin/env bash
# Prints what the apt step would install of $PACKAGES, as apt's "Inst" lines.
set -euo pipefail

export APT_CONFIG=$FILES/apt.conf LC_ALL=C
echo 'APT::Get::Simulate "true";' >"$APT_CONFIG"

read -ra names <<<"$PACKAGES"
bash "$FILES/_apt-install.sh" "${names[@]}"
