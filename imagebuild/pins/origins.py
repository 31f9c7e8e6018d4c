"""Where an image's name leads: to what its registry has, or to an image of this engine alone."""

from imagebuild.errors import EngineError, Problem, RegistryError
from imagebuild.events import Warned
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.oci.reference import DOCKER_HUB, Reference
from imagebuild.services import Services

# What Docker and Podman put before the name of an image that was given no registry.
_IMPLIED_REGISTRIES = (DOCKER_HUB, "localhost")


def stated_digests(image: Reference, services: Services) -> list[str]:
    """Give the digests that the engine has for this image in its repository."""
    try:
        found = services.engine.image(str(image))
    except EngineError:  # a lock can be made without an engine
        return []
    references = map(Reference.parse, found.digests if found else ())
    return [each.target for each in references if each.repository == image.repository]


def is_local(
    image: Reference, services: Services, *, offline: bool = False, needs_proof: bool = False
) -> bool:
    """Tell whether the engine has an image of this name that its registry never had.

    Where only the registry could tell, and it does not answer, the image counts as local. With
    `needs_proof` it does not, if its name says which registry it belongs to.
    """
    if image.registry == LOCAL_REGISTRY:
        return True
    try:
        if services.engine.image(str(image)) is None:
            return False
    except EngineError:
        return False
    digests = stated_digests(image, services)
    if not digests or services.engine.digests_prove_origin():
        return not digests

    # This engine has a digest for every name, so only the registry can tell.
    reason = "--offline asks no registry"
    if not offline:
        try:
            return not any(services.registry.digest(image.at(digest)) for digest in digests)
        except RegistryError as error:
            reason = str(error)
    if needs_proof and image.registry not in _IMPLIED_REGISTRIES:
        return False
    services.emit(Warned(Problem(f"{reason}; taking {image} for an image of this engine alone")))
    return True


def as_published(image: Reference, services: Services) -> Reference:
    """Give the digest that the registry has under this name; failing that, the engine's image.

    The engine's copy of a tag may be older than the registry's.
    """
    if image.digest or image.registry == LOCAL_REGISTRY:
        return image
    try:
        digest = services.registry.digest(image)
    except RegistryError as error:
        if not is_local(image, services, needs_proof=True):
            raise
        services.emit(Warned(Problem(f"{error}; taking the engine's image {image}")))
        return image
    if digest is None and stated_digests(image, services):
        services.emit(Warned(Problem(f"its registry has no {image}; taking the engine's image")))
    return image.at(digest) if digest else image
