"""Where a project's files are read from: the disk, or a view of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from imagebuild.errors import RecipeError
from imagebuild.recipe.loading.text import MAX_BYTES, TextFile


class Files(Protocol):
    def read(self, path: Path, limit: int = -1) -> bytes:
        """Raises OSError."""

    def is_file(self, path: Path) -> bool: ...

    def names(self, folder: Path) -> list[str]:
        """What the folder holds; nothing, if there is no such folder."""


class Disk:
    def read(self, path: Path, limit: int = -1) -> bytes:
        with path.open("rb") as file:
            return file.read(limit)

    def is_file(self, path: Path) -> bool:
        return path.is_file()

    def names(self, folder: Path) -> list[str]:
        return sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []


@dataclass(frozen=True)
class Edited:
    """`beneath`, as it would be with some files changed."""

    beneath: Files
    changes: Mapping[Path, bytes]

    def read(self, path: Path, limit: int = -1) -> bytes:
        return self.changes[path] if path in self.changes else self.beneath.read(path, limit)

    def is_file(self, path: Path) -> bool:
        return path in self.changes or self.beneath.is_file(path)

    def names(self, folder: Path) -> list[str]:
        added = (path.name for path in self.changes if path.parent == folder)
        return sorted({*self.beneath.names(folder), *added})


def read_text(files: Files, path: Path) -> TextFile:
    try:
        return TextFile.decode(path, files.read(path, MAX_BYTES + 1))
    except OSError as error:
        raise RecipeError(f"cannot read it: {error.strerror}", where=path) from None
