"""Upstream archives, from Debian's mirror. The recipes hold their checksums."""

import sys
from collections.abc import Iterable
from pathlib import Path

from demo import debian, engine


def download(archives: Iterable[str], folder: Path) -> None:
    """Bring those of the archives that `folder` lacks. Each is named by its path on the mirror."""
    missing = [archive for archive in archives if not (folder / Path(archive).name).exists()]
    if not missing:
        return
    url = mirror()
    folder.mkdir(parents=True, exist_ok=True)
    for archive in missing:
        print(f"Downloading {Path(archive).name}", file=sys.stderr)
        partial = folder / "partial"
        partial.write_bytes(debian.download(f"{url}/{archive}"))
        partial.replace(folder / Path(archive).name)


def mirror() -> str:
    """The URL of the Debian mirror of this host, or else of the Debian image."""
    if url := debian.configured_mirror() or _mirror_of_image():
        return url
    raise SystemExit("No Debian mirror answers. Set DEBIAN_MIRROR to the URL of one.")


def _mirror_of_image() -> str | None:
    show = ["sh", "-c", "cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null; true"]
    apt_sources = engine.client().containers.run(debian.ensure_image(), show, remove=True)
    return debian.mirror_among(apt_sources.decode())
