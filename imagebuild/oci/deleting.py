"""Deleting a manifest with all its tags, in whichever way the registry allows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from imagebuild.errors import RegistryError
from imagebuild.host.parallel import for_each
from imagebuild.host.retrying import is_transient
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import Refusal
from imagebuild.oci.registry import Registry

_TRY_THE_TAGS = (401, 403, 409)
"""GitLab refuses any digest once a project protects some tag, and zot one that has several."""
_TO_ALLOW = (
    "Use an account that may delete, and exempt these tags from any rule that protects them. "
    "Distribution needs REGISTRY_STORAGE_DELETE_ENABLED=true. "
    "GHCR and Docker Hub delete only through their own APIs."
)


def delete(registry: Registry, manifest: Reference, tags: Sequence[str] = ()) -> None:
    """Delete the manifest, which is given by digest. `tags` are all those that name it."""
    try:
        registry.delete(manifest)
        for tag, digest in digests_of(registry, manifest, tags).items():
            if digest == manifest.digest:  # go-containerregistry's still serves it by its tags.
                registry.delete(manifest.tagged(tag))
    except Refusal as refusal:
        if refusal.status is None or is_transient(refusal.status):
            raise
        if tags and refusal.status in _TRY_THE_TAGS:
            with suppress(Refusal):
                for tag in tags:
                    registry.delete(manifest.tagged(tag))
                return
        raise RegistryError(
            f"the registry forbids deleting {manifest}",
            details=[refusal.problems[0].message],
            remedy=_TO_ALLOW,
        ) from None


def digests_of(registry: Registry, repository: Reference, tags: Iterable[str]) -> dict[str, str]:
    """Return the digest that each tag names. A tag that no longer exists is left out."""
    listed = list(dict.fromkeys(tags))
    found = for_each(lambda tag: registry.digest(repository.tagged(tag)), listed)
    return {tag: digest for tag, digest in zip(listed, found, strict=True) if digest}


def by_digest(named: dict[str, str]) -> dict[str, list[str]]:
    """Return the tags that name each digest."""
    found: dict[str, list[str]] = {}
    for tag, digest in named.items():
        found.setdefault(digest, []).append(tag)
    return found
