"""The folder in which fetched sources are kept by their content. Several runs may share it."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from imagebuild.errors import SourceError
from imagebuild.events import Emit, Noted
from imagebuild.host import disk
from imagebuild.host.home import locked, scratch_folder
from imagebuild.sources import archives
from imagebuild.text.secrets import without_secrets


@dataclass(frozen=True)
class Store:
    """What every kind of source is fetched with. Its methods raise SourceError."""

    home: Path
    source_dirs: Sequence[Path]
    emit: Emit
    offline: bool = False
    _began: float = field(default_factory=time.time, init=False, compare=False)
    _pinned_here: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    def require_online(self, url: str) -> None:
        if self.offline:
            message = f"{without_secrets(url)} is needed, and this run is --offline"
            raise SourceError(message, remedy="Run `imagebuild fetch` while it can be reached.")

    def path_of(self, sha256: str) -> Path:
        return self.home / "sources" / "sha256" / sha256

    def intact(self, sha256: str) -> Path | None:
        """Return the stored archive, or None if it is missing or damaged."""
        archive = self.path_of(sha256)
        return archive if archive.exists() and disk.sha256(archive) == sha256 else None

    def keep(self, write: Callable[[Path], object], name: str, wanted: str | None) -> str:
        """Verify and store the archive that `write` creates, and return its sha256."""
        with scratch_folder(self.home) as scratch:
            file = scratch / "archive"
            write(file)
            found = disk.sha256(file)
            archives.require_archive(file, name)
            if wanted not in (None, found):
                raise SourceError(
                    f"{name} has sha256 {found}, and the checksum that is pinned is {wanted}",
                    remedy="If you trust it, correct `sha256` or run `imagebuild lock --update`.",
                )
            self.move_in(file, found)
        return found

    def move_in(self, file: Path, sha256: str) -> None:
        """Move a file from a scratch folder to the place of its sha256."""
        self.path_of(sha256).parent.mkdir(parents=True, exist_ok=True)
        file.replace(self.path_of(sha256))

    def once(
        self, pin: str, title: str, find: Callable[[], Path | None], get: Callable[[], Path]
    ) -> Path:
        """Return the stored file that `find` gives. If there is none, one run alone calls `get`."""
        if not (stored := find()):
            with self._exclusively(pin, title):
                stored = find() or get()  # Another run may have fetched it while this one waited.
        with suppress(PermissionError):  # gc goes by the time of last use.
            stored.touch()
        return stored

    def pin_once(self, url: str, get: Callable[[], str]) -> str:
        """Return the sha256 from `get`, unless another run has got `url` since this one began."""
        name = hashlib.sha256(url.encode()).hexdigest()
        receipt = self.home / "locks" / f"source-{name}.receipt"
        is_first_time = name not in self._pinned_here
        self._pinned_here.add(name)
        with self._exclusively(name, without_secrets(url)):
            with suppress(FileNotFoundError, ValueError):
                when, pin = receipt.read_text().split()
                is_recent = is_first_time and self._began <= float(when) <= time.time()
                if is_recent and self.intact(pin):
                    return pin
            pin = get()
            disk.write(receipt, f"{time.time()} {pin}\n".encode())
        return pin

    def _exclusively(self, name: str, title: str) -> AbstractContextManager[None]:
        """Keep other threads and processes with this home from fetching the same source."""

        @cache
        def say_once() -> None:
            self.emit(Noted(f"waiting for another run to fetch {title}"))

        return locked(self.home, f"source-{name}", say_once)
