#!/usr/bin/env bash
# Fails unless libionic is whole, and is still the one that the bundle brought.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 1
}

if [[ -f /etc/imagebuild/ainic-packages ]]; then
    while read -r package wanted; do
        found=$(dpkg-query --show --showformat='${Version}, ${Status}' "$package" 2>&1) || true
        [[ $found == "$wanted, hold ok installed" ]] ||
            fail "$package should be $wanted and held, but dpkg says: $found"
    done </etc/imagebuild/ainic-packages
fi

owned=$(dpkg-query --listfiles libionic1 | xargs -d '\n' realpath -m)
for name in libionic.so.1 'libibverbs/libionic-rdmav*.so'; do
    link=$(compgen -G "/usr/lib/*-linux-gnu/$name") || fail "there is no $name"
    while read -r each; do
        if ! target=$(realpath -e "$each") || ! grep -qxF "$target" <<<"$owned"; then
            fail "$each does not lead to a file of libionic1"
        fi
    done <<<"$link"
done
echo "libionic $(dpkg-query --show --showformat='${Version}' libionic1)${VERSION:+, of AINIC $VERSION}"
