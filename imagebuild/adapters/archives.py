"""Unpacking an archive without letting it write outside its directory."""

import lzma
import os
import shutil
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Literal

from imagebuild.errors import SourceError

_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)
_FORMATS = "imagebuild unpacks tar (plain, gzip, bzip2 or xz) and zip."


@dataclass(frozen=True)
class _Member:
    name: str
    kind: Literal["file", "folder", "symlink", "hardlink"]
    mode: int
    mtime: float
    target: str = ""
    content: IO[bytes] | None = None


def require_archive(path: Path, name: str) -> None:
    """Reads the whole of it, since a compressed stream shows only at its end that it was cut."""
    try:
        for _ in _members(path):
            pass
    except (*_DAMAGED, OSError) as error:
        with path.open("rb") as file:
            start = file.read(512).lstrip()
        if start.startswith(b"<"):
            raise SourceError(f"{name} is a web page, not an archive") from None
        if start.startswith(b"version https://git-lfs"):
            raise SourceError(
                f"{name} is a Git LFS pointer", remedy="Run `git lfs pull`."
            ) from None
        reason = str(error).splitlines()[0].rstrip(":")
        raise SourceError(f"{name} is not a whole archive: {reason}", remedy=_FORMATS) from None


def unpack(archive: Path, root: Path, name: str) -> None:
    """Keeps modification times: without them, make would regenerate an autotools tree."""
    root.mkdir()
    root = root.resolve()
    try:
        for member in _members(archive):
            _extract(member, root, name)
    except _DAMAGED:
        require_archive(archive, name)
        raise
    except (FileExistsError, IsADirectoryError, NotADirectoryError, FileNotFoundError) as error:
        raise SourceError(f"{name} contradicts itself at {Path(error.filename).name}") from None


def top_of(root: Path) -> Path:
    """The one directory that `root` holds, or else `root`."""
    held = [path for path in root.iterdir() if not path.name.startswith(("._", "__MACOSX"))]
    return held[0] if len(held) == 1 and held[0].is_dir() and not held[0].is_symlink() else root


def _extract(member: _Member, root: Path, archive: str) -> None:
    def inside(name: str) -> Path:
        path = Path(os.path.realpath((root / name).parent), PurePosixPath(name).name)
        if ".." in PurePosixPath(name).parts or not path.is_relative_to(root):
            raise SourceError(
                f"{archive} would write outside its directory: {member.name!r}",
                remedy="Do not trust this archive. Get it again from its makers.",
            )
        return path

    if not PurePosixPath(member.name).name:
        return
    path = inside(member.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.kind == "hardlink" and inside(member.target) == path:
        return
    if path.is_symlink() or path.is_file():
        path.unlink()
    if member.kind == "folder":
        path.mkdir(exist_ok=True)
    elif member.kind == "symlink":
        path.symlink_to(member.target)
    elif member.kind == "hardlink":
        os.link(inside(member.target), path, follow_symlinks=False)
    elif member.content:
        with path.open("xb") as file:
            shutil.copyfileobj(member.content, file, 1 << 20)
        path.chmod(0o755 if member.mode & 0o100 else 0o644)
        os.utime(path, (member.mtime, member.mtime))


def _members(archive: Path) -> Iterator[_Member]:
    with archive.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04"
    return _zip_members(archive) if is_zip else _tar_members(archive)


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as tar:
        for info in tar:
            if info.isreg():
                yield _Member(info.name, "file", info.mode, info.mtime, "", tar.extractfile(info))
            elif info.isdir():
                yield _Member(info.name, "folder", info.mode, info.mtime)
            elif info.issym():
                yield _Member(info.name, "symlink", info.mode, info.mtime, info.linkname)
            elif info.islnk():
                yield _Member(info.name, "hardlink", info.mode, info.mtime, info.linkname)
        while tar.fileobj.read(1 << 20):  # to the stream's own checksum
            pass


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        for info in zipped.infolist():
            mode, mtime = info.external_attr >> 16, time.mktime((*info.date_time, 0, 0, -1))
            if info.is_dir():
                yield _Member(info.filename, "folder", mode, mtime)
            elif stat.S_ISLNK(mode):
                yield _Member(info.filename, "symlink", mode, mtime, os.fsdecode(zipped.read(info)))
            else:
                with zipped.open(info) as content:
                    yield _Member(info.filename, "file", mode, mtime, "", content)
