"""The tags that imagebuild keeps for itself in a repository."""

from imagebuild.oci.reference import Reference
from imagebuild.text.units import short


def candidate(repository: Reference, key: str) -> Reference:
    return repository.tagged(f"candidate-{key}")


def beside(image: Reference, kind: str) -> Reference:
    """Where a document about an image is kept."""
    return image.tagged(f"{kind}-{image.target.removeprefix('sha256:')}")


def immutable(image: Reference, recipe: str) -> Reference:
    """It is made from the digest, so nothing else can ever come to have it."""
    return image.tagged(f"{recipe[:100]}-sha256-{short(image.target)}")
