"""The tags that imagebuild reserves for itself in a repository. It never moves one of them."""

from hashlib import sha256

from imagebuild.oci.reference import Reference
from imagebuild.text.units import short

# The kinds of document that are stored beside an image. Each is the start of a tag.
SBOM = "sbom"
PROVENANCE = "provenance"
VERDICT = "verdict"  # This and the next are of format 1, and are only read.
RELEASES = "releases"


def candidate(repository: Reference, key: str) -> Reference:
    """Return the tag of the first candidate with this key."""
    return repository.tagged(f"candidate-{key}")


def staging(repository: Reference, key: str, image_id: str) -> Reference:
    """Return the tag to push an image under. It becomes a candidate once its records are there."""
    return repository.tagged(f"candidate-{key}-{short(image_id)}")


def beside(image: Reference, kind: str) -> Reference:
    """Return the tag of a document about `image`, which must be given by digest."""
    return image.tagged(f"{kind}-{image.target.removeprefix('sha256:')}")


def record_prefix(image: Reference) -> str:
    """Return how the tags of an image's records start."""
    return f"{beside(image, 'record').target}-"


def history_prefix(recipe: str) -> str:
    """Return how the tags of a recipe's history start. Its name may be long, so it is hashed."""
    return f"history-{sha256(recipe.encode()).hexdigest()[:16]}-"


def immutable(image: Reference, recipe: str) -> Reference:
    """Return the release tag that never moves, because it is made from the image's digest."""
    return image.tagged(immutable_prefix(recipe) + short(image.target))


def immutable_prefix(recipe: str) -> str:
    return f"{recipe[:100]}-sha256-"
