#!/usr/bin/env bash
# Installs the wheel in $OUT, in place of any NIXL that the base has.
set -euo pipefail
export PIP_BREAK_SYSTEM_PACKAGES=1

site=$(python3 -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
python3 -m pip uninstall --yes nixl nixl-cu12 nixl-cu13 nixl-rocm
rm -rf "$site/nixl" # some bases have a link here
python3 -m pip install --no-cache-dir --no-deps --no-index "$OUT"/*.whl

cat >"$site/nixl.py" <<'PYTHON'
"""Makes `nixl`, which SGLang imports, another name for `nixl_rocm`."""

import importlib
import sys

for part in ("", "._api", "._bindings", "._utils", ".logging"):
    sys.modules["nixl" + part] = importlib.import_module("nixl_rocm" + part)
PYTHON
