#!/usr/bin/env bash
# Runs a command with the recipe's apt sources added to the image's. They leave nothing in /etc/apt.
#
# Each line of apt-sources.txt is: NAME KEY-URL KEY-SHA256 URL SUITE COMPONENT..., with - for none.
# A key with no URL is in the file NAME.apt-key, and a source with no suite has the image's codename.
set -euo pipefail
shopt -s nullglob

here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
chmod 755 "$work" # apt reads keys as its own user.
mkdir -p "$work"/{sources,none,lists/partial}

fail() {
    echo "error: $*" >&2
    exit 1
}

if grep -q https:// "$here/apt-sources.txt" && [[ ! -s /etc/ssl/certs/ca-certificates.crt ]]; then
    bash "$here/_apt-install.sh" ca-certificates
fi

# key_of NAME URL SHA256 leaves the key in $work, and prints its path.
key_of() {
    local key=$work/$1.gpg found
    if [[ $2 == - ]]; then
        cp "$here/$1.apt-key" "$key"
    else
        /usr/lib/apt/apt-helper -o Acquire::Retries=3 -o APT::Sandbox::User=root download-file "$2" "$key" >&2 ||
            fail "cannot download the key of the apt source $1"
        found=$(sha256sum <"$key") && found=${found%% *}
        if [[ $3 == - ]]; then
            echo "warning: no checksum is pinned for the key of the apt source $1; it has $found" >&2
        elif [[ $found != "$3" ]]; then
            fail "the key of the apt source $1 has sha256 $found, and the lock has $3." \
                "If you trust it, run \`imagebuild lock --update $1\`."
        fi
    fi
    chmod 644 "$key"
    # apt tells the two forms of a key by the file's name.
    if grep -q 'BEGIN PGP' "$key"; then
        mv "$key" "$work/$1.asc"
        key=$work/$1.asc
    fi
    echo "$key"
}

# apt refuses one repository with two keys, so the image's own entries for it are left out.
leave_out() {
    local file separator
    for file in "$work"/sources/*; do
        separator=$'\n'
        [[ $file != *.sources ]] || separator=
        awk -v RS="$separator" -v ORS='\n\n' -v url="${1%/}" -v suite="$2" '
            { has_url = has_suite = 0 }
            { for (i = 1; i <= NF; i++) { has_url += $i == url || $i == url "/"; has_suite += $i == suite } }
            !(has_url && has_suite)' "$file" >"$work/kept"
        mv "$work/kept" "$file"
    done
}

for file in /etc/apt/sources.list.d/*.{list,sources}; do
    cp "$file" "$work/sources/"
done
[[ ! -e /etc/apt/sources.list ]] || cp /etc/apt/sources.list "$work/sources/00-sources.list"

while read -r name key_url sha256 url suite components <&3; do
    if [[ $suite == - ]]; then
        suite=$(sed -n 's/^VERSION_CODENAME="\?\([^"]*\).*/\1/p' /etc/os-release)
        [[ -n $suite ]] || fail "the image has no codename, so give the apt source $name a suite"
    fi
    key=$(key_of "$name" "$key_url" "$sha256")
    options="arch=$(dpkg --print-architecture) signed-by=$key allow-insecure=no allow-weak=no"
    echo "deb [$options] $url $suite $components" | tee -a "$work/sources.list" >"$work/one.list"
    # A plain update only warns of a source that it cannot use.
    apt-get -o Acquire::Retries=3 -o APT::Update::Error-Mode=any -o Dir::Etc::SourceList="$work/one.list" \
        -o Dir::Etc::SourceParts="$work/none" -o Dir::State::Lists="$work/lists" update ||
        fail "cannot reach the apt source $name, or its key does not verify it"
    leave_out "$url" "$suite"
done 3<"$here/apt-sources.txt"

cat >"$work/apt.conf" <<CONF
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/sources";
CONF
[[ -z ${APT_CONFIG:-} ]] || cat "$APT_CONFIG" >>"$work/apt.conf"
APT_CONFIG=$work/apt.conf "$@"
