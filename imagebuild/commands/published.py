"""`history`, `inspect`, `provenance` and `sbom`. They read only the registry, and pull no layer."""

import os
from pathlib import Path

from imagebuild.commands import loading, wiring
from imagebuild.commands.options import VARIABLES
from imagebuild.errors import UsageError
from imagebuild.events import Emit
from imagebuild.oci.reference import Reference, parse_image
from imagebuild.recipe.loading.project import SUFFIXES
from imagebuild.release import own_tags, published
from imagebuild.release.history import History
from imagebuild.report import records
from imagebuild.report.documents import Document
from imagebuild.text.secrets import without_secrets

_PLATFORM = "linux/amd64"
"""It matters only for an index of several platforms, and imagebuild publishes none."""


def history(emit: Emit, recipe: str, *, repository: str | None, folder: Path) -> Document:
    """Return the recipe's releases in the repository, newest first."""
    loaded = loading.load_recipes(emit, loading.open_project(emit, folder), [recipe])
    if loaded.error:
        raise loaded.error
    loading.require_one_variant(loaded.stacks)
    [stack] = loaded.stacks
    where = wiring.destination(repository, None, folder).repository_of(stack)
    stored = History(wiring.services(emit).registry, where, stack.name)
    return records.history(stack.name, where, list(stored.releases()), stored.withdrawals())


def inspect(emit: Emit, image: str) -> Document:
    """Return what is in a published image, and what it has passed."""
    reference = _published_image(image)
    registry = wiring.services(emit).registry
    if found := published.find(reference, _PLATFORM, registry):
        return records.image(found)
    if registry.digest(reference) is None:
        raise published.no_such_image(reference)
    raise UsageError(
        f"imagebuild did not make {reference}, so it has no record of it",
        remedy="Name a release or a candidate.",
    )


def provenance(emit: Emit, image: str) -> str:
    """Return the in-toto statement that is stored beside a published image."""
    return _document(emit, image, own_tags.PROVENANCE)


def sbom(emit: Emit, image: str) -> str:
    """Return the bill of materials that is stored beside a published image."""
    return _document(emit, image, own_tags.SBOM)


def _document(emit: Emit, image: str, kind: str) -> str:
    reference = _published_image(image)
    return published.stored_document(reference, kind, wiring.services(emit).registry).decode()


def _published_image(typed: str) -> Reference:
    """Parse an image's name. Refuse a recipe's, which Docker would look up on Docker Hub."""
    if "/" in typed and (":" in typed or not typed.lower().endswith(SUFFIXES)):
        return parse_image(typed, None)
    repository = os.environ.get(VARIABLES["repository"]) or "REGISTRY/REPOSITORY"
    raise UsageError(
        without_secrets(f"'{typed}' names no repository, so it is no published image"),
        remedy=without_secrets(
            f"Write {repository}:TAG. `imagebuild history RECIPE` lists a recipe's releases."
        ),
    )
