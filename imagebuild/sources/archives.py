"""Unpacking an archive without letting it write outside its directory."""

import errno
import io
import lzma
import os
import shutil
import stat
import struct
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Literal, Self

from imagebuild.errors import SourceError
from imagebuild.host import disk

# What the standard library raises for a damaged archive, or for one that it cannot read.
_UNREADABLE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)
_OTHER_FORMATS = {
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"LZIP": "lzip",
    b"\x1f\x9d": "compress",
    b"7z\xbc\xaf": "7-Zip",
    b"Rar!": "RAR",
}
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ZIP_ENCRYPTED = 0x1
_FORMATS = "imagebuild unpacks tar (plain, gzip, bzip2 or xz) and zip."


@dataclass(frozen=True)
class _Member:
    name: str
    kind: Literal["file", "folder", "symlink", "hardlink"]
    mode: int
    mtime: float
    target: str = ""
    content: IO[bytes] | None = None


class _Unsupported(NotImplementedError):
    """The archive may be intact, but it uses a feature that imagebuild cannot unpack."""


class _CheckedHeader(tarfile.TarInfo):
    """A tar header that raises when damaged. Plain tarfile would take it for the archive's end."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            is_end_marker = isinstance(error, tarfile.EOFHeaderError)  # type: ignore[attr-defined]
            is_at_end = isinstance(error, tarfile.EmptyHeaderError)  # type: ignore[attr-defined]
            # A compressed stream shows by itself whether it is whole, so it needs no end marker.
            is_compressed = not isinstance(tar.fileobj, io.BufferedReader)
            if tar.offset == 0 or is_end_marker or (is_at_end and is_compressed):
                raise
            reason = "it is cut short" if is_at_end else str(error)
            raise tarfile.ReadError(f"{reason} at byte {tar.offset}") from None


def require_archive(path: Path, name: str) -> None:
    """Read all of the archive, and raise SourceError with the cause if any of it is unreadable."""
    try:
        for member in _members(path):
            while member.content and member.content.read(1 << 20):  # The end checks a zip's CRC.
                pass
    except _Unsupported as error:
        remedy = f"Pack it again, with no password. {_FORMATS}"
        raise SourceError(f"{name} cannot be unpacked: {error}", remedy=remedy) from None
    except _UNREADABLE as error:
        raise _unreadable_error(error, path, name) from None


def unpack(archive: Path, root: Path, name: str) -> None:
    """Unpack `archive` into the new folder `root`. `name` is what messages call the archive.

    Modification times are kept: without them, make would regenerate an autotools tree.
    """
    root.mkdir()
    root = root.resolve()
    try:
        for member in _members(archive):
            _extract(member, root, name)
    except (FileExistsError, IsADirectoryError, NotADirectoryError, FileNotFoundError) as error:
        entry = Path(error.filename).name
        raise SourceError(f"{name} has entries that conflict at {entry}") from None
    except _UNREADABLE as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        require_archive(archive, name)
        remedy = "Get it again from its makers, or pack it again."
        raise SourceError(f"{name} cannot be unpacked: {error}", remedy=remedy) from None
    for path in (root, *disk.walk(root)):
        if path.is_dir() and not path.is_symlink():
            path.chmod(0o755)  # whatever the umask is


def top_of(root: Path) -> Path:
    """Return the only directory in `root`, or `root` itself if it holds anything else."""
    entries = [path for path in root.iterdir() if not path.name.startswith(("._", "__MACOSX"))]
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return entries[0]
    return root


def _unreadable_error(error: Exception, path: Path, name: str) -> SourceError:
    """Return an error that says why a file is not a readable archive, judging by its start."""
    with path.open("rb") as file:
        start = file.read(512).lstrip()
    if start.startswith(b"<"):
        return SourceError(f"{name} is a web page, not an archive")
    if start.startswith(b"version https://git-lfs"):
        return SourceError(f"{name} is a Git LFS pointer", remedy="Run `git lfs pull`.")
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            message = f"{name} is packed with {kind}, which is not supported"
            return SourceError(message, remedy=_FORMATS)
    # When no format fits, tarfile gives a line for each one that it tried.
    reason, *tried = str(error).splitlines() or ["it is cut short"]
    message = f"{name} is not a whole archive: {reason.rstrip(':')}"
    return SourceError(message, details=tried, remedy=_FORMATS)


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
    with tarfile.open(archive, tarinfo=_CheckedHeader) as tar:
        for info in tar:
            if info.isreg():
                yield _Member(info.name, "file", info.mode, info.mtime, "", tar.extractfile(info))
            elif info.isdir():
                yield _Member(info.name, "folder", info.mode, info.mtime)
            elif info.issym():
                yield _Member(info.name, "symlink", info.mode, info.mtime, info.linkname)
            elif info.islnk():
                yield _Member(info.name, "hardlink", info.mode, info.mtime, info.linkname)
        while tar.fileobj.read(1 << 20):  # Reading to the end checks the compression's checksum.
            pass


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        for info in zipped.infolist():
            if info.flag_bits & _ZIP_ENCRYPTED:
                raise _Unsupported(f"{info.filename} is encrypted")
            if info.compress_type not in _ZIP_METHODS:
                method = f"compression method {info.compress_type}"
                raise _Unsupported(f"{info.filename} uses {method}, which is not supported")
            mode = info.external_attr >> 16
            mtime = time.mktime((*info.date_time, 0, 0, -1))
            if info.is_dir():
                yield _Member(info.filename, "folder", mode, mtime)
            elif stat.S_ISLNK(mode):
                yield _Member(info.filename, "symlink", mode, mtime, os.fsdecode(zipped.read(info)))
            else:
                with zipped.open(info) as content:
                    yield _Member(info.filename, "file", mode, mtime, "", content)
