"""Views of a project's files: as they were first read, with edits, or at an earlier revision."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from imagebuild.host.content import Content
from imagebuild.recipe.loading.files import Edited, Files
from imagebuild.recipe.loading.project import SUFFIXES


@dataclass(frozen=True)
class Watched:
    """A view of `beneath` that remembers what was read, to detect later changes."""

    beneath: Files
    _contents: dict[tuple[Path, int], bytes] = field(default_factory=dict, init=False, repr=False)
    _others: dict[Path, Content] = field(default_factory=dict, init=False, repr=False)
    _is_file: dict[Path, bool] = field(default_factory=dict, init=False, repr=False)
    _names: dict[Path, list[str]] = field(default_factory=dict, init=False, repr=False)

    def read(self, path: Path, limit: int = -1) -> bytes:
        return self._contents.setdefault((path, limit), self.beneath.read(path, limit))

    def content(self, path: Path) -> Content:
        return self._others.setdefault(path, self.beneath.content(path))

    def is_file(self, path: Path) -> bool:
        return self._is_file.setdefault(path, self.beneath.is_file(path))

    def names(self, folder: Path) -> list[str]:
        return self._names.setdefault(folder, self.beneath.names(folder))

    def paths(self) -> set[Path]:
        """Return the files that were read, and those that were looked for in vain."""
        absent = (path for path, was_file in self._is_file.items() if not was_file)
        return {*absent, *self._others, *(path for path, _ in self._contents)}

    def changed(self) -> Path | None:
        """Return a file that changed since it was read, or a folder whose recipes did."""
        for path, was_file in self._is_file.items():
            if self.beneath.is_file(path) != was_file:
                return path
        for (path, limit), content in self._contents.items():
            if not self.beneath.is_file(path) or self.beneath.read(path, limit) != content:
                return path
        for path, other in self._others.items():
            if not self.beneath.is_file(path) or self.beneath.content(path) != other:
                return path
        for folder, names in self._names.items():
            if _recipes_among(self.beneath.names(folder)) != _recipes_among(names):
                return folder
        return None


@dataclass(frozen=True)
class Redirected:
    """A view of `beneath` that maps each path through `there` before it reads."""

    beneath: Files
    there: Callable[[Path], Path]

    def read(self, path: Path, limit: int = -1) -> bytes:
        return self.beneath.read(self.there(path), limit)

    def content(self, path: Path) -> Content:
        return self.beneath.content(self.there(path))

    def is_file(self, path: Path) -> bool:
        return self.beneath.is_file(self.there(path))

    def names(self, folder: Path) -> list[str]:
        return self.beneath.names(self.there(folder))


def with_changes(files: Files, changes: Mapping[Path, bytes]) -> Files:
    """Return a view of `files` with `changes`, which match relative and absolute paths alike."""

    def as_changed(path: Path) -> Path:
        alike = (each for each in changes if each.name == path.name)
        return next((each for each in alike if each.resolve() == path.resolve()), path)

    return Redirected(Edited(files, changes), as_changed)


def _recipes_among(names: list[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(SUFFIXES)]
