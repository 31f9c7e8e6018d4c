"""`python -m demo FOLDER`: makes the base of `debian-rocm`, and downloads its sources to FOLDER."""

import sys
from pathlib import Path

from demo import debian, engine, sources

ARCHIVES = (
    "pool/main/u/ucx/ucx_1.13.1.orig.tar.xz",
    "pool/main/o/openmpi/openmpi_4.1.4.orig.tar.xz",
    "pool/main/r/rccl/rccl_5.4.3.orig.tar.gz",
)


if not engine.has(debian.ROCM_IMAGE):
    minimal = debian.ensure_image()
    print(f"Building {debian.ROCM_IMAGE}", file=sys.stderr)
    engine.build(Path(__file__).with_name("rocm-base"), debian.ROCM_IMAGE, BASE=minimal)
sources.download(ARCHIVES, Path(sys.argv[1]))
