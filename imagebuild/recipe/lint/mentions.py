"""Searching a local source for words, within limits that keep loading a recipe quick."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from imagebuild.host.local_path import LocalPath
from imagebuild.recipe import layout

MAX_FILES = 5000
MAX_BYTES = 32 << 20


@dataclass(frozen=True)
class Mentions:
    """The result of a search for words in files."""

    files: dict[str, set[str]]
    """The words that each file mentions, by its path in the source."""
    is_complete: bool
    """Whether all of the source was read."""


def search(source: LocalPath, words: Collection[str]) -> Mentions:
    """Find the text files of a directory that mention any of `words`. An archive is not read."""
    if source.is_archive:
        return Mentions({}, is_complete=False)
    found: dict[str, set[str]] = {}
    bytes_left = MAX_BYTES
    is_complete = True
    for count, path in enumerate(_regular_files(source)):
        if count >= MAX_FILES or bytes_left <= 0:
            return Mentions(found, is_complete=False)
        try:
            content = _read_unless_binary(path, bytes_left)
        except OSError:
            is_complete = False
            continue
        bytes_left -= len(content)
        if mentioned := in_content(content, words):
            found[str(path.relative_to(source.path))] = mentioned
    return Mentions(found, is_complete and bytes_left > 0)


def in_content(content: bytes, words: Collection[str]) -> set[str]:
    """Return those of `words` that a file mentions."""
    candidates = (word for word in words if word.encode() in content)
    return {word for word in candidates if layout.names(content.decode(errors="replace"), word)}


def _read_unless_binary(path: Path, limit: int) -> bytes:
    """Return about `limit` bytes of a text file, or no bytes if the file is binary."""
    with path.open("rb") as file:
        start = file.read(4096)
        return b"" if b"\0" in start else start + file.read(limit)


def _regular_files(source: LocalPath) -> Iterator[Path]:
    skipped = {folder.resolve() for folder in source.skip}
    for parent, folders, names in os.walk(source.path):
        folders[:] = sorted(
            name
            for name in folders
            if name != ".git" and Path(parent, name).resolve() not in skipped
        )
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if not path.is_symlink() and path.is_file())
