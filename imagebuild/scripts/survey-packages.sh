#!/usr/bin/env bash
# Lists what an image has installed. Each line is one finding, with tabs between its fields.
set -euo pipefail

if [[ -r /etc/os-release ]]; then
    # shellcheck disable=SC1091
    (set +u && source /etc/os-release && printf 'os\t%s\t%s\n' "$ID" "$VERSION_ID")
fi

if command -v dpkg-query >/dev/null; then
    dpkg-query --show --showformat='${db:Status-Status}\tdeb\t${Package}\t${Version}\t${Architecture}\t${Source}\n' |
        while IFS=$'\t' read -r status package; do
            [[ $status != installed ]] || echo "$package"
        done
elif command -v rpm >/dev/null; then
    rpm --query --all --queryformat \
        'rpm\t%{NAME}\t%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\t%{ARCH}\t%|SOURCERPM?{%{SOURCERPM}}|\n'
fi

# By their folders, which finds those of every interpreter and starts none.
{
    # A folder that cannot be read holds nothing that could be imported.
    find / '(' -path /proc -o -path /sys -o -path /dev ')' -prune \
        -o -path '*-packages/*' '(' -name '*.*-info' -o -name '*.egg' ')' -prune -printf '%f\n' 2>/dev/null || true
} | while read -r name; do
    if [[ $name =~ ^([^-]+)-([^-]+)(-py.*)?\.(dist-info|egg-info|egg)$ ]]; then
        printf 'pypi\t%s\t%s\n' "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
    fi
done
