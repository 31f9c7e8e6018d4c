"""Telling an image that came from a registry from one that exists only in the engine."""

from imagebuild.errors import EngineError, Problem, RegistryError
from imagebuild.events import Warned
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.oci.reference import DOCKER_HUB, Reference
from imagebuild.services import Services

# What Docker and Podman put before the name of an image that was given no registry.
_IMPLIED_REGISTRIES = (DOCKER_HUB, "localhost")


def stated_digests(image: Reference, services: Services) -> list[str]:
    """Return the digests that the engine has for this image in its repository."""
    try:
        found = services.engine.image(str(image))
    except EngineError:  # a lock can be made without an engine
        return []
    if found is None:
        return []
    references = [Reference.parse(digest) for digest in found.digests]
    return [each.target for each in references if each.repository == image.repository]


def is_local(
    image: Reference, services: Services, *, offline: bool = False, needs_proof: bool = False
) -> bool:
    """Tell whether the engine has an image of this name that its registry never had.

    If only the registry could tell and it does not answer, the image counts as local. The
    exception is an image whose name includes a registry, when `needs_proof` is set.
    """
    if (answer := _is_local_by_engine(image, services)) is not None:
        return answer
    digests = stated_digests(image, services)
    reason = "the registry is not asked under --offline"
    if not offline:
        try:
            return not any(services.registry.digest(image.at(digest)) for digest in digests)
        except RegistryError as error:
            reason = str(error)
    if needs_proof and image.registry not in _IMPLIED_REGISTRIES:
        return False
    services.emit(Warned(Problem(f"{reason}; treating {image} as a local image")))
    return True


def _is_local_by_engine(image: Reference, services: Services) -> bool | None:
    """Return None if the engine has a digest for every name, so that only the registry can tell."""
    if image.registry == LOCAL_REGISTRY:
        return True
    try:
        if services.engine.image(str(image)) is None:
            return False
    except EngineError:
        return False
    if not stated_digests(image, services):
        return True
    return False if services.engine.digests_prove_origin() else None


def as_published(image: Reference, services: Services) -> Reference:
    """Return the image by the digest that its registry has, or unchanged if it is only local.

    The registry is asked first, because the engine's copy of a tag may be out of date.
    """
    if image.digest or image.registry == LOCAL_REGISTRY:
        return image
    try:
        digest = services.registry.digest(image)
    except RegistryError as error:
        answer = _is_local_by_engine(image, services)
        if not (image.registry in _IMPLIED_REGISTRIES if answer is None else answer):
            raise
        services.emit(Warned(Problem(f"{error}; using the engine's image {image}")))
        return image
    if digest is None and stated_digests(image, services):
        services.emit(Warned(Problem(f"{image} is not in its registry; using the engine's copy")))
    return image.at(digest) if digest else image
