"""The tags that imagebuild reserves for itself in a repository."""

from imagebuild.oci.reference import Reference
from imagebuild.text.units import short

# The kinds of document that are stored beside an image. Each is the start of a tag.
VERDICT = "verdict"
RELEASES = "releases"
SBOM = "sbom"


def candidate(repository: Reference, key: str) -> Reference:
    """Return the tag of the candidate with this key."""
    return repository.tagged(f"candidate-{key}")


def staging(repository: Reference, key: str) -> Reference:
    """Return the temporary tag of a rebuild that is about to replace the key's candidate."""
    return repository.tagged(f"candidate-{key}-next")


def beside(image: Reference, kind: str) -> Reference:
    """Return the tag of a document about `image`, which must be given by digest."""
    return image.tagged(f"{kind}-{image.target.removeprefix('sha256:')}")


def immutable(image: Reference, recipe: str) -> Reference:
    """Return the release tag that never moves, because it is made from the image's digest."""
    return image.tagged(f"{recipe[:100]}-sha256-{short(image.target)}")
