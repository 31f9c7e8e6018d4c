"""Layers as files, and rewriting one so that equal contents give an equal digest."""

import copy
import gzip
import hashlib
import posixpath
import re
import shutil
import struct
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from imagebuild.host import tar

EPOCH = 946684800
"""The time of every file and image that imagebuild writes. A zip file cannot hold 1970."""
EPOCH_AS_TEXT = "2000-01-01T00:00:00Z"

_BYTECODE = re.compile(r"(.*/|)__pycache__/([^/]+?)\.[^./]+(?:\.opt-\d|-pytest-[\d.]+)?\.pyc")
_BYTECODE_HEADER = struct.Struct("<4xII")
"""A .pyc file starts with a magic number, its flags, and the time of its source."""
_GZIP = b"\x1f\x8b"
_CHUNK = 1 << 20

Rename = Callable[[str], str | None]
"""Returns a member's name in the new layer, or None to leave it out."""


@dataclass(frozen=True)
class Layer:
    path: Path
    """A tar archive, which may be compressed."""
    digest: str
    """The digest of the uncompressed archive."""


def reproducible(source: Path, target: Path, rename: Rename = lambda name: name) -> Layer:
    """Copy a tar archive with fixed times, and with owners by number only.

    The members keep their order, since engines write them sorted.
    """
    source_times: dict[str, int] = {}
    bytecode: list[tuple[str, int]] = []
    with target.open("w+b") as layer:
        for member, content in _members(source):
            if not (name := rename(member.name)):
                continue
            name = posixpath.normpath(name)
            layer.write(_header(member, name, rename))
            if name.endswith(".py") and not member.issym():
                source_times[name] = int(member.mtime)
            if content is None:
                continue
            if (found := _BYTECODE.fullmatch(name)) and member.size >= _BYTECODE_HEADER.size:
                bytecode.append((f"{found[1]}{found[2]}.py", layer.tell()))
            while chunk := content.read(_CHUNK):
                layer.write(chunk)
            layer.write(tar.padding(member.size))
        layer.write(tar.END)

        for python_file, position in bytecode:
            if python_file in source_times:
                _redate_bytecode(layer, position, source_times[python_file])
        layer.seek(0)
        return Layer(target, f"sha256:{hashlib.file_digest(layer, 'sha256').hexdigest()}")


def compressed(layer: Layer) -> Layer:
    """Return the layer as a gzip file beside its own, unless it is one already."""
    target = layer.path.with_name(f"{layer.digest.removeprefix('sha256:')}.gz")
    if target.exists():
        return Layer(target, layer.digest)
    with layer.path.open("rb") as source:
        if source.peek(len(_GZIP)).startswith(_GZIP):
            return layer
        with target.open("wb") as file, gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
            shutil.copyfileobj(source, packed, _CHUNK)
    return Layer(target, layer.digest)


def _members(archive: Path) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    """Yield each member of an archive, with its content if it is a regular file."""
    with tarfile.open(archive) as opened:
        while member := opened.next():
            yield member, opened.extractfile(member) if member.isreg() else None
            opened.members.clear()  # type: ignore[attr-defined]  # It would keep every header.


def _header(member: tarfile.TarInfo, name: str, rename: Rename) -> bytes:
    header = copy.copy(member)
    header.name = name
    header.mtime = EPOCH
    header.uname = header.gname = ""
    if member.islnk():
        header.linkname = posixpath.normpath(rename(member.linkname) or "")
    attributes = sorted(key for key in member.pax_headers if key.startswith("SCHILY.xattr."))
    header.pax_headers = {key: member.pax_headers[key] for key in attributes}
    return header.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def _redate_bytecode(layer: IO[bytes], position: int, source_time: int) -> None:
    """Keep a .pyc file valid if it was, and stale if it was, although its source's time changes."""
    layer.seek(position)
    flags, recorded_time = _BYTECODE_HEADER.unpack(layer.read(_BYTECODE_HEADER.size))
    if flags == 0:  # Otherwise it records its source's hash.
        layer.seek(position + 8)
        layer.write(struct.pack("<I", EPOCH if recorded_time == source_time else 0))
