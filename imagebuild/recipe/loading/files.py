"""Reading a project's files from the disk, or from a view with unsaved edits."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from imagebuild.errors import RecipeError
from imagebuild.host.content import Content, read, whole
from imagebuild.recipe.loading.text import MAX_BYTES, TextFile


class Files(Protocol):
    def read(self, path: Path, limit: int = -1) -> bytes:
        """Return up to `limit` bytes of a file, or all of it by default. Raise OSError."""

    def content(self, path: Path) -> Content:
        """Return the content of a file that may be too large for the memory. Raise OSError."""

    def is_file(self, path: Path) -> bool: ...

    def names(self, folder: Path) -> list[str]:
        """Return the sorted names in a folder, or an empty list if it does not exist."""


class Disk:
    def read(self, path: Path, limit: int = -1) -> bytes:
        with path.open("rb") as file:
            return file.read(limit)

    def content(self, path: Path) -> Content:
        return read(path)

    def is_file(self, path: Path) -> bool:
        return path.is_file()

    def names(self, folder: Path) -> list[str]:
        return sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []


@dataclass(frozen=True)
class Edited:
    """A view of `beneath` in which the files in `changes` have new contents."""

    beneath: Files
    changes: Mapping[Path, Content]

    def read(self, path: Path, limit: int = -1) -> bytes:
        return whole(self.changes[path]) if path in self.changes else self.beneath.read(path, limit)

    def content(self, path: Path) -> Content:
        return self.changes[path] if path in self.changes else self.beneath.content(path)

    def is_file(self, path: Path) -> bool:
        return path in self.changes or self.beneath.is_file(path)

    def names(self, folder: Path) -> list[str]:
        added = (path.name for path in self.changes if path.parent == folder)
        return sorted({*self.beneath.names(folder), *added})


def read_text(files: Files, path: Path) -> TextFile:
    """Read and decode a text file. Raise RecipeError if that fails."""
    try:
        return TextFile.decode(path, files.read(path, MAX_BYTES + 1))
    except OSError as error:
        raise RecipeError(f"cannot read the file: {error.strerror}", where=path) from None
