"""The git checkouts in the store. Each is a tar file with its own sha256 in its name."""

import hashlib
import tarfile
from dataclasses import dataclass
from pathlib import Path

from imagebuild.host import disk


@dataclass(frozen=True)
class StoredCheckout:
    """The place in the store for one commit, or for one folder of it."""

    folder: Path
    commit: str
    subdir: str | None

    @property
    def name(self) -> str:
        if not self.subdir:
            return self.commit
        return f"{self.commit}-{hashlib.sha256(self.subdir.encode()).hexdigest()[:16]}"

    @property
    def earlier(self) -> Path:
        """Return the path at which older releases stored a checkout, made with user settings."""
        return self.folder / self.name

    def find(self) -> Path | None:
        """Return the stored tar file, or None if there is none or it is damaged."""
        return next((tar for tar in self._files() if disk.sha256(tar) == sha256_of(tar)), None)

    def keep(self, tree: Path, scratch: Path) -> Path:
        """Store the checkout at `tree` in place of any damaged one, and return its tar file."""
        # All files get the same time, so that make finds no generated file out of date.
        now = int(tree.stat().st_mtime)

        def dated(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.mtime = now
            return member

        packed = scratch / "packed"
        with tarfile.open(packed, "w") as tar:
            tar.add(tree, ".", filter=dated)
        for damaged in self._files():
            damaged.unlink(missing_ok=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        return packed.replace(self.folder / f"{self.name}.{disk.sha256(packed)}")

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.name}.*"))


def sha256_of(tar: Path) -> str:
    """Return the sha256 that a stored checkout had when it was written."""
    return tar.suffix.removeprefix(".")
