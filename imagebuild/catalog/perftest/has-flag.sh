#!/usr/bin/env bash
# Fails unless ib_write_bw has the flag $1. Its help lists only those that were compiled in.
set -euo pipefail

help=$("$PREFIX/bin/ib_write_bw" --help 2>&1) || true # it exits 1 even then
if ! grep -m 1 -oE -- "--$1\b" <<<"$help"; then
    echo "error: ib_write_bw was built without --$1. Its configure ignores the options that its version lacks." >&2
    exit 1
fi
