#!/usr/bin/env bash
# As the installers of a-38 and a-56 do, it succeeds and leaves a newer libionic where it is.
set -euo pipefail

[[ $* == "--domain=user -y" ]] || { echo "usage: install.sh --domain=user -y" && exit 1; }
[[ :$PATH: == *:/usr/sbin:* && :${LD_LIBRARY_PATH:-}: == *:/usr/lib:* ]] || { echo "bad paths" && exit 1; }
for tool in jq dpkg-scanpackages modprobe xz ibv_devices ibstat update-initramfs; do
    command -v "$tool" || { echo "$tool is missing" && exit 1; }
done

mkdir -p /opt/amd/ainic/deb-repo
archive=$(find . -name '*-debs.tar.xz' | sort | tail -n 1)
tar --extract --file "$archive" -C /opt/amd/ainic/deb-repo
echo "INFO: Installation completed successfully"
