"""Where cosign keeps an image's signatures and attestations, and copying them.

Each function takes images by digest.
"""

import json
import time
from collections.abc import Mapping
from typing import Any

from imagebuild.oci import notes
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import OCI_INDEX, Manifest, Registry
from imagebuild.oci.responses import parsing

_SECONDS_OF_A_STALE_LIST = 65


def copy(holder: Registry, image: Reference, registry: Registry, target: Reference) -> None:
    """Copy the signatures and attestations of `image`, in `holder`, that `target` lacks."""
    for tag in cosign2_tags(image):
        if holder.digest(image.tagged(tag)) and not registry.digest(target.tagged(tag)):
            registry.copy(image.tagged(tag), target.tagged(tag), holder)
    if wanted := referrers(holder, image):
        for digest in sorted(wanted.keys() - _listed(registry, target)[0].keys()):
            registry.copy(image.at(digest), target.at(digest), holder)
        add_referrers(registry, target, wanted)


def wait_until_listed(registry: Registry, image: Reference) -> None:
    """Wait until the registry lists a signature of an image that was signed, or it has had time to.

    cosign asks for the referrers before it signs, and Quay keeps that empty answer for a minute.
    """
    deadline = time.monotonic() + _SECONDS_OF_A_STALE_LIST
    if not registry.digest(image.tagged(cosign2_tags(image)[0])):
        while registry.referrers(image) == [] and time.monotonic() < deadline:
            time.sleep(1)


def cosign2_tags(image: Reference) -> tuple[str, str]:
    """Return the tags under which cosign 2 keeps signatures and attestations."""
    return f"{index_tag(image)}.sig", f"{index_tag(image)}.att"


def index_tag(image: Reference) -> str:
    """Return the tag of the index that lists the referrers, in a registry without that API."""
    return image.target.replace(":", "-")


def referrers(registry: Registry, image: Reference) -> dict[str, Any]:
    """Return the descriptors of the image's referrers by digest, apart from our own notes."""
    listed, _ = _listed(registry, image)
    return {
        digest: each
        for digest, each in listed.items()
        if not notes.of_referrer(registry, image, each)
    }


def add_referrers(registry: Registry, image: Reference, stored: Mapping[str, Any]) -> None:
    """List these manifests as the image's referrers, if the registry does not do that itself."""
    present, has_api = _listed(registry, image)
    if not has_api and stored.keys() - present.keys():
        listed = [*{**stored, **present}.values()]
        index = json.dumps({"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": listed})
        registry.put_manifest(Manifest(index.encode(), OCI_INDEX), image.tagged(index_tag(image)))


def _listed(registry: Registry, image: Reference) -> tuple[dict[str, Any], bool]:
    """Return all the referrers by digest, and whether the registry has the referrers API."""
    listed = registry.referrers(image)
    has_api = listed is not None
    with parsing(image):
        if not has_api and (index := registry.manifest(image.tagged(index_tag(image)))):
            listed = index.parsed.get("manifests")
        return {each["digest"]: each for each in listed or ()}, has_api
