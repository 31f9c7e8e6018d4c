#!/usr/bin/env bash
# Two processes send each other 1 MB through libfabric's tcp provider, and verify every byte.
set -euo pipefail

export FI_TCP_IFACE=lo
port=$((20000 + RANDOM % 10000))
ping_pong=("$PREFIX/bin/fi_pingpong" -p tcp -e rdm -c -S 1048576 -I 4)

"${ping_pong[@]}" -B "$port" &
server=$!
# The client does not wait for the server to listen. Connecting to find out would use the server up.
until grep -qs ":$(printf %04X "$port") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6; do
    kill -0 "$server"
    sleep 0.1
done
"${ping_pong[@]}" -P "$port" 127.0.0.1
wait "$server"
echo "2 processes exchanged and verified 1048576 bytes"
