#!/usr/bin/env bash
# Makes sure that the image can start as $IMAGE_USER in $IMAGE_WORKDIR. Either may be empty.
set -euo pipefail

# The engine reads only these files, and would first fail when it starts a container.
require() {
    local kind=$1 name=$2 file=$3
    [[ $name =~ ^[0-9]*$ || $'\n'$(<"$file") == *$'\n'"$name":* ]] && return
    echo "error: image.user names the $kind $name, which is not in the image's $file." \
        "Create it in a component's install script, or give a number." >&2
    exit 1
}

IFS=: read -r user group <<<"$IMAGE_USER"
require user "$user" /etc/passwd
require group "$group" /etc/group

# The builders disagree on who owns a folder that WORKDIR makes, so it is made here.
if [[ -n $IMAGE_WORKDIR && ! -d $IMAGE_WORKDIR ]]; then
    group=${group:-$(id -g "${user:-0}" 2>/dev/null || echo 0)}
    install -d -m 755 -o "${user:-0}" -g "$group" "$IMAGE_WORKDIR"
fi
