"""Searching a local source for words, within limits that keep loading a recipe quick."""

import codecs
import io
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain

from imagebuild.host.content import Content, unchecked_chunks
from imagebuild.host.local_path import LocalPath, entries
from imagebuild.recipe import layout

MAX_FILES = 5000
MAX_BYTES = 32 << 20
_LONGEST_CHARACTER = 4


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
    for count, (name, entry) in enumerate(_regular_files(source)):
        if count >= MAX_FILES or bytes_left <= 0:
            return Mentions(found, is_complete=False)
        try:
            content = _read_unless_binary(entry, bytes_left)
        except OSError:
            is_complete = False
            continue
        bytes_left -= len(content)
        is_likely = any(word.encode() in content for word in words)
        if is_likely and (mentioned := in_content(content, words)):
            found[name] = mentioned
    return Mentions(found, is_complete and bytes_left > 0)


def in_content(content: Content, words: Collection[str]) -> set[str]:
    """Return those of `words` that a file mentions."""
    # Windows overlap, so that one of them has each word with the character on either side of it.
    overlap = max((len(word.encode()) for word in words), default=0) + 2 * _LONGEST_CHARACTER
    found: set[str] = set()
    window = b" "
    for chunk in chain(unchecked_chunks(content), [b" "]):
        window = window[-overlap:] + chunk
        if candidates := [word for word in {*words} - found if word.encode() in window]:
            text, _ = codecs.utf_8_decode(window, "replace")  # It leaves out a cut last character.
            # The added letters keep a word at an edge from counting: what adjoins it is unknown.
            found.update(word for word in candidates if layout.names(f"x{text}x", word))
    return found


def _read_unless_binary(entry: os.DirEntry[str], limit: int) -> bytes:
    """Return about `limit` bytes of a text file, or no bytes if the file is binary."""
    with io.FileIO(entry) as file:
        start = file.read(4096)
        return b"" if b"\0" in start else start + file.read(min(limit, entry.stat().st_size))


def _regular_files(source: LocalPath) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield only what the source's pin covers, since the answer may change a key."""
    return ((name, each) for name, each in entries(source) if each.is_file(follow_symlinks=False))
