#!/usr/bin/env bash
# Installs those of the named packages that the image lacks. The vendor's own are not upgraded.
set -euo pipefail

# One line for each installed package: " NAME=VERSION NAME PROVIDED, PROVIDED (= VERSION),".
installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}=${Version} ${Package} ${Provides},\n' |
    grep '^installed ')

missing=()
for package in "$@"; do
    # shellcheck disable=SC2053  # apt takes a pattern as a version
    [[ $installed == *" "${package}[\ ,]* ]] || missing+=("$package")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

export DEBIAN_FRONTEND=noninteractive
apt-get -o Acquire::Retries=3 update
apt-get -o Acquire::Retries=3 install --yes --no-install-recommends --allow-downgrades "${missing[@]}"
apt-get clean
rm -rf /var/lib/apt/lists/*
