#!/usr/bin/env bash
# Runs on two nodes. The second writes to the first with ib_write_bw, and judges the bandwidth.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 1
}

[[ -n ${NODE_RANK:-} && -n ${NODE_HOSTS:-} ]] || fail "the launcher did not set NODE_RANK and NODE_HOSTS"

read -ra more_flags <<<"$OPTION_FABRIC_ARGS"
command=("$PREFIX/bin/ib_write_bw" --size=1048576 --iters=5000 --report_gbits --CPU-freq)
[[ -z $OPTION_DEVICE ]] || command+=("--ib-dev=$OPTION_DEVICE")
[[ $OPTION_ROCM == false ]] || command+=(--use_rocm=0)
[[ $OPTION_DMABUF == false ]] || command+=(--use_rocm_dmabuf)
command+=("${more_flags[@]}")

if [[ $NODE_RANK == 0 ]]; then
    exec "${command[@]}"
fi

# The client does not wait for the server to listen.
log=$(mktemp)
for ((attempt = 1; ; attempt++)); do
    "${command[@]}" "${NODE_HOSTS%%[, ]*}" >"$log" 2>&1 && break
    if ((attempt == 60)) || ! grep -q "Couldn't connect to" "$log"; then
        cat "$log"
        fail "ib_write_bw failed"
    fi
    sleep 1
done
cat "$log"

# The columns are bytes, iterations, peak, average and message rate.
average=$(awk '$1 == 1048576 { print $4 }' "$log")
[[ $average =~ ^[0-9.]+$ ]] || fail "ib_write_bw reported no bandwidth"
awk -v average="$average" -v floor="$OPTION_MIN_GBPS" 'BEGIN { exit !(average > 0 && average >= floor) }' ||
    fail "ib_write_bw reached $average Gbit/s, and min_gbps is $OPTION_MIN_GBPS"
echo "wrote $average Gbit/s"
