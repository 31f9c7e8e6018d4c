"""Short texts and documents in a registry, each stored as a manifest with one layer."""

import json
from typing import Any

from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import OCI_MANIFEST, Manifest, Registry
from imagebuild.oci.responses import digest_of, parsing

_NOTE = "imagebuild.record"
_REFERRER_TYPE = "application/vnd.imagebuild.record.v2+json"
# Quay before 3.12 takes only the media types of an image, and parses the configuration.
_CONFIG = (
    "application/vnd.oci.image.config.v1+json",
    b'{"architecture":"unknown","os":"unknown",'
    b'"rootfs":{"type":"layers","diff_ids":[]},"history":[{}]}',
)
_EMPTY_LAYER = ("application/vnd.oci.image.layer.v1.tar", bytes(1024))


def read(registry: Registry, reference: Reference) -> str | None:
    """Return the text that `write` stored, or None if there is none."""
    manifest = registry.manifest(reference)
    if manifest is None:
        return None
    with parsing(reference):
        return _note_in(manifest.parsed)


def write(registry: Registry, reference: Reference, note: str) -> None:
    """Store a short text under a tag. It is in the manifest itself, so one request reads it."""
    # It has no artifactType, because GitLab's registry takes only those on its own list.
    _put(registry, reference, _EMPTY_LAYER, annotations={_NOTE: note})


def read_document(registry: Registry, reference: Reference) -> bytes | None:
    """Return the content that `write_document` stored, or None if there is none."""
    manifest = registry.manifest(reference)
    if manifest is None:
        return None
    with parsing(reference):
        return registry.blob(reference.at(manifest.parsed["layers"][0]["digest"]))


def write_document(
    registry: Registry, reference: Reference, media_type: str, content: bytes
) -> None:
    """Store `content` under a tag, as an OCI artifact."""
    _put(registry, reference, (media_type, content), artifactType=media_type)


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
        if may_be_ours and not _note_in(referrer):
            return read(registry, image.at(referrer["digest"]))
        return _note_in(referrer)


def _put(registry: Registry, tag: Reference, layer: tuple[str, bytes], **fields: object) -> None:
    def uploaded(media_type: str, blob: bytes) -> dict[str, object]:
        registry.upload_blob(tag.at(digest_of(blob)), blob)
        return {"mediaType": media_type, "digest": digest_of(blob), "size": len(blob)}

    manifest = {"schemaVersion": 2, "mediaType": OCI_MANIFEST, **fields}
    manifest |= {"config": uploaded(*_CONFIG), "layers": [uploaded(*layer)]}
    registry.put_manifest(Manifest(json.dumps(manifest).encode(), OCI_MANIFEST), tag)


def _note_in(manifest_or_descriptor: Any) -> str | None:
    note = (manifest_or_descriptor.get("annotations") or {}).get(_NOTE)
    return str(note) if note else None
