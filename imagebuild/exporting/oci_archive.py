"""Turning what `docker save` gives into an OCI image layout, in one pass.

Before Docker 25, that is another format. In every version it has a manifest.json, which names the
configuration and the layers, but only at its end.
"""

import hashlib
import json
import posixpath
import re
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from imagebuild.engine.types import Member
from imagebuild.oci.layers import EPOCH

_TYPE = "application/vnd.oci.image"
_COMPRESSIONS = {b"\x1f\x8b": "+gzip", b"\x28\xb5": "+zstd"}
_SMALL = 128 << 10
"""A file of at most this size waits in memory until it is known whether the image needs it."""
_LOADED_AS = "localhost/imagebuild"


@dataclass(frozen=True)
class _Blob:
    digest: str
    size: int
    compression: str

    @property
    def path(self) -> str:
        return f"blobs/sha256/{self.digest}"

    def described_as(self, kind: str) -> dict[str, object]:
        media_type = f"{_TYPE}.{kind}{self.compression}"
        return {"mediaType": media_type, "digest": f"sha256:{self.digest}", "size": self.size}


def write(saved: Iterable[Member], name: str, file: BinaryIO) -> None:
    """Write the archive, with the image's configuration and layers exactly as they were saved."""
    archive = _Archive(file)
    small: dict[str, bytes] = {}
    large: dict[str, _Blob] = {}
    links: dict[str, str] = {}  # An old engine saves a layer that occurs twice as a link.
    for member, content in saved:
        if member.issym():
            folder = posixpath.dirname(member.name)
            links[member.name] = posixpath.normpath(posixpath.join(folder, member.linkname))
        elif member.size <= _SMALL:
            small[member.name] = b"".join(content)
        else:
            large[member.name] = archive.add_blob(content)

    def blob_of(path: str) -> _Blob:
        path = links.get(path, path)
        return large.get(path) or archive.add_blob([small[path]])

    [image] = json.loads(small["manifest.json"])
    config = blob_of(image["Config"])
    layers = [blob_of(path) for path in image["Layers"]]
    _add_documents(archive, config, layers, re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)[:128])
    file.write(bytes(2 * tarfile.BLOCKSIZE))
    file.truncate()


def _add_documents(archive: "_Archive", config: _Blob, layers: list[_Blob], tag: str) -> None:
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{_TYPE}.manifest.v1+json",
        "config": config.described_as("config.v1+json"),
        "layers": [layer.described_as("layer.v1.tar") for layer in layers],
    }
    described = archive.add_blob([json.dumps(manifest).encode()]).described_as("manifest.v1+json")
    described["annotations"] = {
        "org.opencontainers.image.ref.name": tag,
        "io.containerd.image.name": f"{_LOADED_AS}:{tag}",
    }
    index = {"schemaVersion": 2, "mediaType": f"{_TYPE}.index.v1+json", "manifests": [described]}
    archive.add_document("index.json", index)
    archive.add_document("oci-layout", {"imageLayoutVersion": "1.0.0"})
    # A layout may hold other files. With this one, `docker load` takes it in every version.
    for_docker = {
        "Config": config.path,
        "RepoTags": [f"{_LOADED_AS}:{tag}"],
        "Layers": [layer.path for layer in layers],
    }
    archive.add_document("manifest.json", [for_docker])


class _Archive:
    """A tar archive being written, in which a file's name can follow from its content."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._blobs: set[_Blob] = set()
        for folder in ("blobs", "blobs/sha256"):
            file.write(_header(folder, 0, tarfile.DIRTYPE))

    def add_document(self, name: str, document: object) -> None:
        content = json.dumps(document).encode()
        self._file.write(_header(name, len(content)) + content + _padding(len(content)))

    def add_blob(self, content: Iterable[bytes]) -> _Blob:
        """Write the content under its digest, unless the archive has it already."""
        file = self._file
        start = file.tell()
        file.seek(start + tarfile.BLOCKSIZE)  # The header follows once the digest is known.
        digest, size, magic = hashlib.sha256(), 0, b""
        for chunk in content:
            digest.update(chunk)
            size += file.write(chunk)
            magic = magic or chunk[:2]
        file.write(_padding(size))
        end = file.tell()

        blob = _Blob(digest.hexdigest(), size, _COMPRESSIONS.get(magic, ""))
        file.seek(start)
        if blob not in self._blobs:
            self._blobs.add(blob)
            file.write(_header(blob.path, size))
            file.seek(end)
        return blob


def _header(name: str, size: int, kind: bytes = tarfile.REGTYPE) -> bytes:
    """Return a header of one block. In GNU's format, that holds for a size above 8 GiB too."""
    member = tarfile.TarInfo(name)
    member.type, member.size, member.mtime = kind, size, EPOCH
    member.mode = 0o755 if member.isdir() else 0o644
    return member.tobuf(tarfile.GNU_FORMAT)


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)
