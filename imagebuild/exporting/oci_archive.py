"""Turning what `docker save` gives into an OCI image layout, in one pass.

Before Docker 25, that is another format. In every version it has a manifest.json, which names the
configuration and the layers, but only at its end.
"""

import json
import posixpath
from collections.abc import Iterable
from typing import BinaryIO

from imagebuild.engine.types import Member
from imagebuild.oci.layout import Blob, LayoutWriter
from imagebuild.oci.registry import OCI_MANIFEST, Manifest

_SMALL = 128 << 10
"""A file of at most this size waits in memory until it is known whether the image needs it."""


def write(saved: Iterable[Member], name: str, file: BinaryIO) -> None:
    """Write the archive, with the image's configuration and layers exactly as they were saved."""
    archive = LayoutWriter(file)
    small: dict[str, bytes] = {}
    large: dict[str, Blob] = {}
    links: dict[str, str] = {}  # An old engine saves a layer that occurs twice as a link.
    for member, content in saved:
        if member.issym():
            folder = posixpath.dirname(member.name)
            links[member.name] = posixpath.normpath(posixpath.join(folder, member.linkname))
        elif member.size <= _SMALL:
            small[member.name] = b"".join(content)
        else:
            large[member.name] = archive.add_blob(content)

    def blob_of(path: str) -> Blob:
        path = links.get(path, path)
        return large.get(path) or archive.add_blob([small[path]])

    [image] = json.loads(small["manifest.json"])
    config = blob_of(image["Config"])
    layers = [blob_of(path) for path in image["Layers"]]
    fields = {
        "schemaVersion": 2,
        "mediaType": OCI_MANIFEST,
        "config": _descriptor(config, "config.v1+json"),
        "layers": [_descriptor(layer, "layer.v1.tar") for layer in layers],
    }
    manifest = Manifest(json.dumps(fields).encode(), OCI_MANIFEST)
    archive.finish(name, manifest, config.digest, [layer.digest for layer in layers])


def _descriptor(blob: Blob, kind: str) -> dict[str, object]:
    media_type = f"application/vnd.oci.image.{kind}{blob.compression}"
    return {"mediaType": media_type, "digest": blob.digest, "size": blob.size}
