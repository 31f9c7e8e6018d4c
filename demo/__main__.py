"""`python -m demo FOLDER`: makes the base of `debian-rocm`, and downloads its sources to FOLDER."""

import sys
from pathlib import Path

from demo import debian, engine

# The recipe holds their checksums.
ARCHIVES = (
    "pool/main/u/ucx/ucx_1.13.1.orig.tar.xz",
    "pool/main/o/openmpi/openmpi_4.1.4.orig.tar.xz",
    "pool/main/r/rccl/rccl_5.4.3.orig.tar.gz",
)


def download_sources(folder: Path) -> None:
    missing = [archive for archive in ARCHIVES if not (folder / Path(archive).name).exists()]
    if not missing:
        return
    show = ["sh", "-c", "cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null; true"]
    apt_sources = engine.client().containers.run(debian.ROCM_IMAGE, show, remove=True).decode()
    mirror = debian.configured_mirror() or debian.mirror_among(apt_sources)
    if mirror is None:
        raise SystemExit("No Debian mirror answers. Set DEBIAN_MIRROR to the URL of one.")
    folder.mkdir(parents=True, exist_ok=True)
    for archive in missing:
        print(f"Downloading {Path(archive).name}", file=sys.stderr)
        partial = folder / "partial"
        partial.write_bytes(debian.download(f"{mirror}/{archive}"))
        partial.replace(folder / Path(archive).name)


if not engine.has(debian.ROCM_IMAGE):
    minimal = debian.ensure_image()
    print(f"Building {debian.ROCM_IMAGE}", file=sys.stderr)
    engine.build(Path(__file__).with_name("rocm-base"), debian.ROCM_IMAGE, BASE=minimal)
download_sources(Path(sys.argv[1]))
