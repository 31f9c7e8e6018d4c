#!/usr/bin/env bash
# Fails unless mori's libraries load, and it has what it needs to compile kernels for $GPU_TARGETS.
# `import mori` alone loads none of them.
set -euo pipefail

python3 - <<'PYTHON'
import importlib.metadata
import os
import re
import sys
from pathlib import Path

import mori

package = Path(mori.__file__).parent
is_built = "PREFIX" not in os.environ
if is_built:
    installed = importlib.metadata.distribution("amd-mori").locate_file("mori")
    if not package.samefile(installed):
        sys.exit(f"error: Python imports {package}, and not {installed}. Is it on PYTHONPATH?")

import mori.cpp
import mori.shmem
from mori.jit import config

# Its setup.py leaves these two out with only a warning.
if (package / "cco").is_dir() and not any(package.glob("cco/cco.*.so")):
    sys.exit("error: mori was built without mori.cco, which needs Cython")
if os.environ["OPTION_UMBP"] == "true" and not (package / "umbp_master").exists():
    sys.exit("error: mori was built without UMBP, which needs gRPC and Protobuf")

if config.get_mori_source_root() is None:
    sys.exit(f"error: {package} lacks the sources of its kernels")
targets = re.findall(r"gfx\w+", os.environ.get("GPU_TARGETS", "")) or ["gfx942"]
for target in targets:
    os.environ["MORI_GPU_ARCHS"] = target
    if config.detect_gpu_arch() != target:
        sys.exit(f"error: this mori does not know {target}")
compiler = config.detect_build_config().hipcc

print(f"mori loads from {package}, and has {compiler} to compile for {' '.join(targets)}")
PYTHON
