"""Short texts and documents in a registry, each stored as a manifest with one layer."""

import io
import json
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from imagebuild.errors import RegistryError
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import OCI_MANIFEST, Manifest, Registry
from imagebuild.oci.responses import digest_of, parsing

_NOTE = "imagebuild.record"
_TITLE = "org.opencontainers.image.title"
_REFERRER_TYPE = "application/vnd.imagebuild.record.v2+json"
# Quay before 3.12 takes only the media types of an image, and parses the configuration.
_CONFIG = (
    "application/vnd.oci.image.config.v1+json",
    b'{"architecture":"unknown","os":"unknown",'
    b'"rootfs":{"type":"layers","diff_ids":[]},"history":[{}]}',
)
_LAYER = "application/vnd.oci.image.layer.v1.tar"


@dataclass(frozen=True)
class Note:
    text: str
    title: str = ""
    """The note's own tag. It also keeps two notes of one text from being one manifest."""


def read(registry: Registry, reference: Reference) -> Note | None:
    """Return the note in a manifest, or None if there is no manifest. Its text may be empty."""
    stored = registry.manifest(reference)
    if stored is None:
        return None
    with parsing(reference):
        return _note_in(stored.parsed)


def write(registry: Registry, tag: Reference, text: str) -> None:
    """Store a short text under a tag."""
    registry.put_manifest(manifest(registry, tag, Note(text, tag.target), {}), tag)


def manifest(
    registry: Registry, repository: Reference, note: Note, enclosed: Mapping[str, str]
) -> Manifest:
    """Return a manifest that holds the note itself, so that one request reads it.

    Its layer holds the `enclosed` texts as files. That is uploaded now.
    """
    layer = (f"{_LAYER}+gzip", _as_archive(enclosed)) if enclosed else (_LAYER, bytes(1024))
    # It has no artifactType, because GitLab's registry takes only those on its own list.
    annotations = {_NOTE: note.text, _TITLE: note.title}
    return _with_layer(registry, repository, layer, annotations=annotations)


def read_enclosed(registry: Registry, reference: Reference) -> dict[str, str]:
    """Return the texts that a note encloses, by name. They are copies, so damage is no error."""
    try:
        content = read_document(registry, reference) or b""
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            files = ((each.name, archive.extractfile(each)) for each in archive)
            return {name: file.read().decode() for name, file in files if file}
    except (RegistryError, tarfile.TarError, EOFError, ValueError):
        return {}


def read_document(registry: Registry, reference: Reference) -> bytes | None:
    """Return the content that `write_document` stored, or None if there is none."""
    stored = registry.manifest(reference)
    if stored is None:
        return None
    with parsing(reference):
        return registry.blob(reference.at(stored.parsed["layers"][0]["digest"]))


def write_document(
    registry: Registry, reference: Reference, media_type: str, content: bytes
) -> None:
    """Store `content` under a tag, as an OCI artifact."""
    artifact = _with_layer(registry, reference, (media_type, content), artifactType=media_type)
    registry.put_manifest(artifact, reference)


def attached(registry: Registry, image: Reference) -> dict[str, str]:
    """Return the notes that are referrers of the image, by the digests of their manifests."""
    with parsing(image):
        return {
            each["digest"]: note
            for each in registry.referrers(image) or ()
            if (note := of_referrer(registry, image, each))
        }


def of_referrer(registry: Registry, image: Reference, referrer: Any) -> str | None:
    """Return the note of a referrer, or None if it is something else, such as a signature."""
    with parsing(image):
        # Some registries list no annotations, and give the configuration's type as the type.
        may_be_ours = referrer.get("artifactType") in (_REFERRER_TYPE, _CONFIG[0])
        note = _note_in(referrer)
        if may_be_ours and not note.text:
            note = read(registry, image.at(referrer["digest"])) or note
        return note.text or None


def _with_layer(
    registry: Registry, repository: Reference, layer: tuple[str, bytes], **fields: object
) -> Manifest:
    def uploaded(media_type: str, blob: bytes) -> dict[str, object]:
        registry.upload_blob(repository.at(digest_of(blob)), blob)
        return {"mediaType": media_type, "digest": digest_of(blob), "size": len(blob)}

    content = {"schemaVersion": 2, "mediaType": OCI_MANIFEST, **fields}
    content |= {"config": uploaded(*_CONFIG), "layers": [uploaded(*layer)]}
    return Manifest(json.dumps(content).encode(), OCI_MANIFEST)


def _as_archive(texts: Mapping[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in texts.items():
            file = tarfile.TarInfo(name)
            file.size = len(text.encode())
            archive.addfile(file, io.BytesIO(text.encode()))
    return packed.getvalue()


def _note_in(manifest_or_descriptor: Any) -> Note:
    annotations = manifest_or_descriptor.get("annotations") or {}
    return Note(str(annotations.get(_NOTE, "")), str(annotations.get(_TITLE, "")))
