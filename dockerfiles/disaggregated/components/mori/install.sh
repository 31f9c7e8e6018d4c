#!/usr/bin/env bash
# Installs the wheel in $OUT, in place of any mori that the base has.
set -euo pipefail
export PIP_BREAK_SYSTEM_PACKAGES=1

python3 -m pip uninstall --yes mori amd-mori amd-mori-nightly
python3 -m pip install --no-cache-dir --no-deps --no-index "$OUT"/*.whl
