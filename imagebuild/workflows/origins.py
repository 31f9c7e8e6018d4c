"""Where an image's name leads: to what its registry has, or to an image of this engine alone."""

from imagebuild.errors import EngineError, Problem, RegistryError
from imagebuild.model.event import Warned
from imagebuild.model.reference import DOCKER_HUB, Reference
from imagebuild.model.step import LOCAL_REGISTRY
from imagebuild.ports import Ports

# What Docker and Podman put before the name of an image that was given no registry.
_IMPLIED_REGISTRIES = (DOCKER_HUB, "localhost")


def stated_digests(image: Reference, ports: Ports) -> list[str]:
    """Give the digests that the engine has for this image in its repository."""
    try:
        found = ports.engine.image(str(image))
    except EngineError:  # a lock can be made without an engine
        return []
    references = map(Reference.parse, found.digests if found else ())
    return [each.target for each in references if each.repository == image.repository]


def is_local(
    image: Reference, ports: Ports, *, offline: bool = False, needs_proof: bool = False
) -> bool:
    """Tell whether the engine has an image of this name that its registry never had.

    Where only the registry could tell, and it does not answer, the image counts as local. With
    `needs_proof` it does not, if its name says which registry it belongs to.
    """
    if image.registry == LOCAL_REGISTRY:
        return True
    try:
        if ports.engine.image(str(image)) is None:
            return False
    except EngineError:
        return False
    digests = stated_digests(image, ports)
    if not digests or ports.engine.digests_prove_origin():
        return not digests

    # This engine has a digest for every name, so only the registry can tell.
    reason = "--offline asks no registry"
    if not offline:
        try:
            return not any(ports.registry.digest(image.at(digest)) for digest in digests)
        except RegistryError as error:
            reason = str(error)
    if needs_proof and image.registry not in _IMPLIED_REGISTRIES:
        return False
    ports.emit(Warned(Problem(f"{reason}; taking {image} for an image of this engine alone")))
    return True


def as_published(image: Reference, ports: Ports) -> Reference:
    """Give the digest that the registry has under this name; failing that, the engine's image.

    The engine's copy of a tag may be older than the registry's.
    """
    if image.digest or image.registry == LOCAL_REGISTRY:
        return image
    try:
        digest = ports.registry.digest(image)
    except RegistryError as error:
        if not is_local(image, ports, needs_proof=True):
            raise
        ports.emit(Warned(Problem(f"{error}; taking the engine's image {image}")))
        return image
    if digest is None and stated_digests(image, ports):
        ports.emit(Warned(Problem(f"its registry has no {image}; taking the engine's image")))
    return image.at(digest) if digest else image
