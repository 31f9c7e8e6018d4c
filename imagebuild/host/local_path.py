"""A folder or an archive on this machine: which files belong to it, and its digest."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from imagebuild.host.disk import is_executable, link_target, sha256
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
    """Yield what belongs to a local folder, by relative name, in the order of `walk`.

    Git's files, imagebuild's own folders, and what the folder's ignore file names are left out.
    """
    root = source.path.resolve()
    skip = {folder.resolve() for folder in source.skip}
    rules = _ignore_rules(source)

    def walk_folder(folder: Path) -> Iterator[tuple[str, Path]]:
        for path in sorted(folder.iterdir()):
            if path.name == ".git":
                continue
            name = path.relative_to(root).as_posix()
            is_ignored = rules.leave_out(name)
            if path.is_symlink() or path.is_file():
                if not is_ignored:
                    yield name, path
            elif path.is_dir() and path not in skip:
                is_entered = not is_ignored or rules.may_keep_within(name)
                children = list(walk_folder(path)) if is_entered else []
                if children or not is_ignored:
                    yield name, path
                    yield from children

    return walk_folder(root)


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
    for name, path in walk_source(source):
        if path.is_symlink():
            description = f"link {link_target(path)}"
        elif path.is_file():
            description = f"{'program' if is_executable(path) else 'file'} {sha256(path)}"
        else:
            description = "folder"
        checksum.update(os.fsencode(f"{name}\0{description}\0"))
    return checksum.hexdigest()
