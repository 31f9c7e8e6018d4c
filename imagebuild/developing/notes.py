"""What `dev` remembers between runs, in imagebuild's home."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from imagebuild.host import disk
from imagebuild.pin_types import Lock
from imagebuild.pins import locks


@dataclass(frozen=True)
class Stored:
    """A dataclass of plain values that is kept as JSON."""

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return what the file holds, if it is there and whole."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            return cls(**json.loads(path.read_bytes()))
        return None

    def write(self, path: Path) -> None:
        disk.write(path, json.dumps(vars(self)).encode())


@dataclass(frozen=True)
class Note(Stored):
    """How far a tree's container has got with the source that was last scanned."""

    container: str
    pending: list[str] = field(default_factory=list)
    """The edits since the last success. They are sent again, so that make redoes their work."""
    scripts: str = ""
    """The digest of the scripts that made the result. It is empty while a compile is unfinished."""
    slot: int = 0
    size: int = 0


@dataclass(frozen=True, kw_only=True)
class LockAndMemory(locks.LockFile):
    """A lock that is only read. The pins that it lacks are resolved once, and kept in `memory`."""

    memory: Path

    def read(self) -> Lock:
        return {**self._remembered(), **super().read()}

    def record(self, pins: Lock) -> None:
        if pins:
            disk.write(self.memory, locks.render({**self._remembered(), **pins}))

    def _remembered(self) -> Lock:
        return locks.parse(self.project.files, self.memory)
