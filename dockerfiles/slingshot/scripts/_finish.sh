#!/usr/bin/env bash
# Puts the prefixes in $FOLDERS ahead of the base, and writes the manifest with the versions of $PACKAGES.
set -euo pipefail

programs=
libraries=
for folder in $FOLDERS; do
    programs+=${programs:+:}$folder/bin
    libraries+=${libraries:+:}$folder/lib
    # A compile makes these links itself. A prefix that came with the base may lack them.
    for path in "$folder"/{lib64,lib/*-linux-gnu}/*; do
        if [[ -e $path && ! -e $folder/lib/${path##*/} ]]; then
            mkdir -p "$folder/lib"
            ln -sfr "$path" "$folder/lib/${path##*/}"
        fi
    done
done

# A rank that was started over ssh does not get the image's LD_LIBRARY_PATH.
if [[ -n $FOLDERS ]]; then
    conf=/etc/ld.so.conf.d/00-imagebuild.conf
    mkdir -p "${conf%/*}"
    earlier=$(cat "$conf" 2>/dev/null) || true
    printf '%s\n' "${libraries//:/$'\n'}" "$earlier" >"$conf"
    PATH=$PATH:/usr/sbin:/sbin ldconfig
fi

# A login shell sets its paths anew, and this file is read after those of the base.
if [[ -n $FOLDERS && -d /etc/profile.d ]]; then
    # shellcheck disable=SC2016  # for that shell to expand
    printf 'export PATH=%s:"$PATH"\nexport LD_LIBRARY_PATH=%s"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n' \
        "$programs" "$libraries" >>/etc/profile.d/zzz-imagebuild.sh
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
