#!/usr/bin/env bash
# Registers $LIBRARIES with the loader, and writes the manifest with the versions of $PACKAGES.
set -euo pipefail

# A rank that was started over ssh does not get the image's LD_LIBRARY_PATH.
if [[ -n $LIBRARIES ]]; then
    conf=/etc/ld.so.conf.d/00-imagebuild.conf
    mkdir -p "${conf%/*}"
    earlier=$(cat "$conf" 2>/dev/null) || true
    printf '%s\n' "${LIBRARIES//:/$'\n'}" "$earlier" >"$conf"
    PATH=$PATH:/usr/sbin:/sbin ldconfig
fi

versions=
for package in $PACKAGES; do
    # A virtual package has no version of its own.
    version=$(dpkg-query --show --showformat='${Version}\n' "$package" 2>/dev/null) || true
    [[ -z $version ]] || versions+="${versions:+, }\"$package\": \"${version%%$'\n'*}\""
done
manifest=$(</imagebuild/manifest.json)
install -d -m 755 /etc/imagebuild
printf '%s"packages": {%s}\n}\n' "${manifest%\"packages\":*}" "$versions" >/etc/imagebuild/manifest.json
rm -r /imagebuild
