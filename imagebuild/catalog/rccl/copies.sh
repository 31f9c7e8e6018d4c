#!/usr/bin/env bash
# Reports every librccl in the image, and which one loads. PyTorch wheels bring their own.
set -euo pipefail

ours=$(realpath "$(find -H "$PREFIX"/lib* -name 'librccl.so.1' -print -quit)")
others=$({ find / -xdev -type f -name 'librccl.so*' ! -samefile "$ours" 2>/dev/null || true; } | sort)

loaded=$(LD_PRELOAD=librccl.so.1 LD_TRACE_LOADED_OBJECTS=1 /bin/true 2>&1 |
    sed -n 's/.*librccl\.so\.1 => \([^(]*[^( ]\).*/\1/p')
if [[ -z $loaded || ! $loaded -ef $ours ]]; then
    echo "error: programs load ${loaded:-no librccl.so.1}, not $ours" >&2
    exit 1
fi
report="programs load $ours"

has_torch='import importlib.util as util; raise SystemExit(not util.find_spec("torch"))'
if command -v python3 >/dev/null && python3 -c "$has_torch"; then
    maps=$(python3 -c 'import torch; print(open("/proc/self/maps").read())')
    by_torch=$(sed -n 's|^[^/]*\(/.*librccl\.so.*\)|\1|p' <<<"$maps" | sort -u)
    report+="; PyTorch loads ${by_torch:-none}"
    if [[ -n $by_torch && $by_torch != "$ours" ]]; then
        echo "warning: PyTorch loads ${by_torch//$'\n'/ and }, and ours is $ours"
    fi
fi
others=${others//$'\n'/, }
echo "${report//$'\n'/ and }; other copies: ${others:-none}"
