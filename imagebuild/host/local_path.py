"""A folder or an archive on this machine: which files belong to it, and its digest."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from imagebuild.host.disk import AnyPath, is_executable, link_target, sha256
from imagebuild.text import dockerignore


@dataclass(frozen=True)
class LocalPath:
    """A directory or an archive on this machine. It is hashed on each run, and never locked."""

    path: Path
    is_archive: bool = False
    skip: tuple[Path, ...] = ()
    """Folders inside it that imagebuild itself writes to."""
    ignore_files: tuple[str, ...] = ()
    """Paths of ignore files in Docker's format. Only the first one that exists is used."""

    def __str__(self) -> str:
        return str(self.path)


def walk_source(source: LocalPath) -> Iterator[tuple[str, Path]]:
    """Yield what `entries` does, with a path for each entry."""
    return ((name, Path(entry)) for name, entry in entries(source))


def entries(source: LocalPath) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield what belongs to a local folder, by relative name, in the order of `disk.walk`.

    Git's files, imagebuild's own folders, and what the folder's ignore file names are left out.
    """
    skip = {str(folder.resolve()) for folder in source.skip}
    rules = _ignore_rules(source)

    def walk_folder(folder: str, parents: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        for entry in sorted(os.scandir(folder), key=attrgetter("name")):
            if entry.name == ".git":
                continue
            name = parents + entry.name
            is_ignored = rules.leave_out(name)
            if entry.is_symlink() or entry.is_file():
                if not is_ignored:
                    yield name, entry
            elif entry.is_dir() and entry.path not in skip:
                if not is_ignored:
                    yield name, entry
                    yield from walk_folder(entry.path, f"{name}/")
                elif rules.may_keep_within(name) and (
                    kept := list(walk_folder(entry.path, f"{name}/"))
                ):
                    yield name, entry
                    yield from kept

    return walk_folder(str(source.path.resolve()), "")


def _ignore_rules(source: LocalPath) -> dockerignore.Rules:
    for file in (source.path / name for name in source.ignore_files):
        if file.is_file():
            text = file.read_bytes().decode("utf-8-sig", "surrogateescape")
            return dockerignore.parse(text.split("\n"), file)
    return dockerignore.Rules()


def digest(source: LocalPath) -> str:
    """Return the sha256 of an archive, or a digest of a folder.

    A folder's digest covers names, contents, link targets and executable bits, as git does.
    """
    if source.is_archive:
        return sha256(source.path)
    checksum = hashlib.sha256()
    for name, entry in entries(source):
        checksum.update(os.fsencode(f"{name}\0{describe(entry)}\0"))
    return checksum.hexdigest()


def describe(path: AnyPath) -> str:
    """Return all that a folder's digest takes from one of its entries, apart from the name."""
    if path.is_symlink():
        return f"link {link_target(path)}"
    if path.is_file():
        return f"{'program' if is_executable(path) else 'file'} {sha256(path)}"
    return "folder"
