#!/usr/bin/env bash
# Leaves Broadcom's package in $OUT.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 1
}

suite=jammy

# An apt of its own: the base's may offer other packages of this name, or skip signatures.
apt=$PWD
mkdir -p lists/partial none
cat >apt.conf <<CONF
Dir::Etc::SourceList "$apt/sources.list";
Dir::Etc::SourceParts "$apt/none";
Dir::Etc::Preferences "$apt/none/preferences";
Dir::Etc::PreferencesParts "$apt/none";
Dir::State::Lists "$apt/lists";
Dir::State::status "/dev/null";
Acquire::AllowInsecureRepositories "false";
APT::Get::AllowUnauthenticated "false";
APT::Sandbox::User "root";
Acquire::Retries "3";
CONF

/usr/lib/apt/apt-helper -c apt.conf download-file https://packages.broadcom.com/artifactory/api/security/keypair/PackagesKey/public "$apt/key.gpg"
key=$apt/key.gpg
if grep -q 'BEGIN PGP' "$key"; then
    mv "$key" "$apt/key.asc"
    key=$apt/key.asc
fi
repository=https://packages.broadcom.com/artifactory/ethernet-nic-debian-public
echo "deb [arch=amd64 signed-by=$key] $repository $suite main" >sources.list
apt-get -c apt.conf update --error-on=any ||
    fail "cannot verify or find Broadcom's packages for $suite. The option \`suite\` names another, such as jammy."

# The package's version may have a revision after Broadcom's, as in 235.2.86.0-1.
offered=$(apt-cache -c apt.conf madison bnxt-rocelib | awk '{ print $3 }')
chosen=$(grep -m 1 -xE "${VERSION//./\\.}(-.*)?" <<<"$offered") ||
    fail "the repository has no bnxt-rocelib $VERSION for $suite. It has: ${offered//$'\n'/ }"
cd "$OUT"
apt-get -c "$apt/apt.conf" download "bnxt-rocelib=$chosen"
