"""Finding the entries of the shared cache that no current recipe uses."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from imagebuild.errors import RecipeError, UsageError
from imagebuild.host.parallel import for_each
from imagebuild.oci import deleting
from imagebuild.oci.names import INPUTS_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.pipeline import loading, wiring
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.stack import Stack
from imagebuild.recipe.tags import Destination, is_reserved
from imagebuild.release.history import ReleaseLog
from imagebuild.release.published import PLATFORM
from imagebuild.services import Services
from imagebuild.steps import compiler_cache, keys
from imagebuild.steps.reasons import Inputs

_SUCCESSOR = r"-after-[0-9a-f]{12}-\d+"
_STEP = re.compile(rf".+-[0-9a-f]{{64}}(-on-[0-9a-f]{{16}})?|(?!ccache-\d+-).+{_SUCCESSOR}")


@dataclass(frozen=True)
class InUse:
    """What the project's recipes may take from the cache."""

    inputs: set[str] = field(default_factory=set)
    """The inputs of each step. Unlike its tag, they are the same after `--rebuild`."""
    compiler_caches: set[str] = field(default_factory=set)


def in_use(project: Project, destination: Destination, services: Services) -> InUse:
    """Return what every recipe uses, and its last nightly. Raise an error if that is not known."""
    names = [
        name
        for name in project.available()
        if name in project.own() or project.files.is_file(project.folder / f"{name}.lock")
    ]
    if not names:
        raise UsageError(
            f"there is no recipe in {project.folder}, so the whole cache would expire",
            remedy="Run this in the project that uses the cache.",
        )
    loaded = loading.load_recipes(services.emit, project, names)
    if loaded.error:
        raise loaded.error
    resolver = PinResolver(services, locked=True)
    used = InUse()
    own = wiring.targets(project, loaded.recipes, writable=False)
    for target in (*own, *_locked_as_shipped(project, project.available().keys() - names)):
        for keyed in keys.keyed_steps(target.stack, resolver.complete(target)):
            used.inputs.add(keys.canonical(keyed.inputs))
            used.compiler_caches.update(compiler_cache.tags(keyed, target.stack.name))
        if destination.is_named(target.stack):
            nightly = _of_last_nightly(target.stack, destination, services.registry)
            used.inputs.update(map(keys.canonical, nightly))
    return used


def unused(registry: Registry, cache: Reference, used: InUse) -> dict[str, list[str]]:
    """Return the tags of each image that may be deleted, by its digest.

    Any other tag keeps its image: a mark of `--rebuild`, a release, or one that is not ours.
    """
    compiler_caches = used.compiler_caches | {tag[:88] for tag in used.compiler_caches}

    def is_unused(tag: str) -> bool:
        if is_reserved(tag):
            return False
        if not _STEP.fullmatch(tag):
            return tag.startswith("ccache-") and re.sub(_SUCCESSOR, "", tag) not in compiler_caches
        image = registry.inspect(cache.tagged(tag), PLATFORM)
        with suppress(KeyError, ValueError, TypeError):
            inputs = dict(json.loads(image.labels[INPUTS_LABEL])) if image else {}
            inputs.pop("layers", None)  # A step's layer also has those that it was made on.
            return bool(inputs) and keys.canonical(inputs) not in used.inputs
        return False

    named = deleting.digests_of(registry, cache, registry.tags(cache))
    verdicts = dict(zip(named, for_each(is_unused, named), strict=True))
    by_digest = deleting.by_digest(named).items()
    return {digest: tags for digest, tags in by_digest if all(verdicts[tag] for tag in tags)}


def _locked_as_shipped(project: Project, names: Iterable[str]) -> Iterator[Target]:
    """Yield the shipped recipes that `--locked` builds with no lock in the project."""
    for name in names:
        with suppress(RecipeError):  # The project's own components may not suit it.
            for target in wiring.targets(project, [project.load(name)], writable=False):
                if target.locks.read().keys() >= {*target.stack.requests}:
                    yield target


def _of_last_nightly(
    stack: Stack, destination: Destination, registry: Registry
) -> Iterator[Inputs]:
    """Yield each step's inputs in the newest release with `--refresh`. No lock has them."""
    repository = destination.repository_of(stack)
    releases = ReleaseLog(registry, repository, stack.name).releases()
    nightly = next((each for each in releases if each.revision.is_refreshed), None)
    if image := nightly and registry.inspect(repository.at(nightly.digest), stack.base.platform):
        yield from keys.recorded_inputs(image.labels).values()
