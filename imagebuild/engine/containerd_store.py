"""Loading an image into the containerd image store, without the layers that it has already.

That store finds a layer by the digest of its compressed blob, which only a manifest gives.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from imagebuild.engine import archives, streaming
from imagebuild.engine.connection import FAULTS, Client
from imagebuild.errors import EngineError
from imagebuild.host import disk
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import Layer, compressed
from imagebuild.oci.layout import path_of
from imagebuild.oci.names import temporary_name
from imagebuild.oci.responses import digest_of

Descriptor = Mapping[str, Any]

_TYPE = "application/vnd.oci.image"
_AS_OCI = {
    "application/vnd.docker.image.rootfs.diff.tar": f"{_TYPE}.layer.v1.tar",
    "application/vnd.docker.image.rootfs.diff.tar.gzip": f"{_TYPE}.layer.v1.tar+gzip",
    "application/vnd.docker.image.rootfs.diff.tar.zstd": f"{_TYPE}.layer.v1.tar+zstd",
}


@dataclass(frozen=True)
class ContainerdStore:
    client: Client
    _blobs: dict[str, Sequence[Descriptor]] = field(default_factory=dict)
    """The layers of each manifest that has been read or written, by the manifest's digest."""

    def load(
        self, config: ImageConfig, layers: Sequence[Layer], name: str, sources: Sequence[str]
    ) -> None:
        """Create an image. Those of its layers that are not in `layers` are in the `sources`."""
        blobs = self._blobs_in(sources)
        files = {}
        for layer in layers:
            path = compressed(layer).path  # The store pushes a layer as it was given.
            digest = f"sha256:{disk.sha256(path)}"
            blobs[layer.digest] = _descriptor("layer.v1.tar+gzip", digest, path.stat().st_size)
            files[path_of(digest)] = path
        in_order = [blobs[digest] for digest in config.layers]
        self._blobs[self._load_layout(config, in_order, files, name)] = in_order

    def _blobs_in(self, images: Iterable[str]) -> dict[str, Descriptor]:
        """Return the blob of each of the images' layers, by the layer's uncompressed digest."""
        described = [self._described(image) for image in images]
        if unread := [each for each, _ in described if each["digest"] not in self._blobs]:
            self._read(unread)
        return {
            layer: blob
            for manifest, layers in described
            for layer, blob in zip(layers, self._blobs[manifest["digest"]], strict=True)
        }

    def _described(self, image: str) -> tuple[Descriptor, Sequence[str]]:
        """Return the descriptor of an image's manifest, and its layers' uncompressed digests."""
        with self.client.doing(f"inspect {image}"):
            found = self.client.inspect_once(image)
            manifest = found["Descriptor"]
            if manifest["mediaType"].endswith((".index.v1+json", ".list.v2+json")):
                found = self.client.inspect_with_manifests(image)
                manifest = _manifest_in_index(found)
        return manifest, found["RootFS"].get("Layers") or ()

    def _read(self, manifests: Sequence[Descriptor]) -> None:
        """Learn the layers of these manifests.

        The engine gives out a manifest only by saving its image, with all of a base's gigabytes.
        So an artifact is saved instead, which names the manifests as its only content.
        """
        name = temporary_name()
        content = [{**_plain(each), "mediaType": "application/json"} for each in manifests]
        wanted = {path_of(each["digest"]): each["digest"] for each in manifests}
        config = ImageConfig({"os": "unknown", "architecture": "unknown"})
        try:
            self._load_layout(config.with_labels({"imagebuild.temporary": name}), content, {}, name)
            with streaming.saved(self.client, name) as members:
                for member, chunks in members:
                    if digest := wanted.pop(member.name, None):
                        layers = json.loads(b"".join(chunks))["layers"] or ()
                        self._blobs[digest] = [*map(_plain, layers)]
        finally:
            with suppress(*FAULTS):
                self.client.remove_image(name)
        if wanted:
            raise EngineError(f"the Docker engine has lost the manifest {min(wanted.values())}")

    def _load_layout(
        self, config: ImageConfig, blobs: Sequence[Descriptor], files: Mapping[str, Path], name: str
    ) -> str:
        """Load an OCI layout, which may leave out blobs. Return the digest of its manifest."""
        documents = {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}'}

        def added(kind: str, content: bytes) -> dict[str, object]:
            documents[path_of(digest_of(content))] = content
            return _descriptor(kind, digest_of(content), len(content))

        manifest = _json(
            mediaType=f"{_TYPE}.manifest.v1+json",
            config=added("config.v1+json", config.render()),
            layers=blobs,
        )
        named = {"annotations": {"io.containerd.image.name": name}}
        documents["index.json"] = _json(manifests=[added("manifest.v1+json", manifest) | named])
        archives.load_archive(self.client, documents, files, name)
        return digest_of(manifest)


def _manifest_in_index(inspected: Mapping[str, Any]) -> Descriptor:
    """Return the manifest of the platform that the engine has described."""
    fitting = [
        (not each["Available"], platform.get("variant") != inspected.get("Variant"), position)
        for position, each in enumerate(inspected["Manifests"])
        if (platform := (each.get("ImageData") or {}).get("Platform"))
        and (platform["os"], platform["architecture"])
        == (inspected["Os"], inspected["Architecture"])
    ]
    child: Descriptor = inspected["Manifests"][min(fitting)[-1]]["Descriptor"]
    return child


def _plain(blob: Descriptor) -> Descriptor:
    """Return a descriptor with OCI's type, and without the notes of the tool that wrote it."""
    media_type = _AS_OCI.get(blob["mediaType"], blob["mediaType"])
    return {"mediaType": media_type, "digest": blob["digest"], "size": blob["size"]}


def _descriptor(kind: str, digest: str, size: int) -> dict[str, object]:
    return {"mediaType": f"{_TYPE}.{kind}", "digest": digest, "size": size}


def _json(**document: object) -> bytes:
    return json.dumps({"schemaVersion": 2, **document}, separators=(",", ":")).encode()
