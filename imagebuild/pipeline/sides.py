"""Load the two sides of a `diff`: a recipe, a recipe at a git revision, or an image."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from imagebuild.errors import ImagebuildError, RecipeError, RegistryError, UsageError
from imagebuild.events import Emit
from imagebuild.host.local_path import digest
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.oci.reference import parse_image
from imagebuild.pins import stated
from imagebuild.pins.locks import LockFile
from imagebuild.recipe import tags
from imagebuild.recipe.loading import catalog
from imagebuild.recipe.loading.files import Disk, Files
from imagebuild.recipe.loading.project import SHIPPED, Project
from imagebuild.recipe.loading.views import Redirected
from imagebuild.sources.kinds.path import LocalSource
from imagebuild.update.differences import Side

_PATH = re.compile(r"/|\.ya?ml$")


def find(emit: Emit, project: Project, typed: str) -> list[Side]:
    """Load NAME, NAME@REVISION or an image. A matrix gives one side for each variant."""
    if project.has_file(typed):  # A path may have an @ in it.
        return of_recipe(project, typed)
    name, _, revision = typed.partition("@")
    if not project.has(name) and (":" in name or revision.startswith("sha256:")):
        return [_of_image(emit, typed)]
    if not revision:
        return of_recipe(project, name)
    if not _PATH.search(name):
        # The recipes' folder is enough, unless the recipe names a file outside it.
        with suppress(RecipeError):
            return _at_revision(project, name, revision, whole=False)
    return _at_revision(project, name, revision, whole=True)


def paired(a: Sequence[Side], b: Sequence[Side]) -> Iterator[tuple[Side, Side]]:
    """Pair the variants of A and B by name, and the remaining ones in order."""
    if len(a) == 1 or len(b) == 1:
        pairs = list(product(a, b))
        same_name = [(x, y) for x, y in pairs if _variant(x) == _variant(y)]
        all_are_recipes = all(side.stack for side in (*a, *b))
        # An image is compared only with the variant that it was built from.
        yield from same_name if same_name and not all_are_recipes else pairs
        return
    unmatched = [side for side in a if _variant(side) not in map(_variant, b)]
    for side in b:
        partner = next((each for each in a if _variant(each) == _variant(side)), None)
        if partner is None:
            partner = unmatched.pop(0) if unmatched else Side("nothing")
        yield partner, side
    for side in unmatched:
        yield side, Side("nothing")


def of_recipe(project: Project, name: str, suffix: str = "") -> list[Side]:
    """Return a side for each of the recipe's stacks, with the pins that need no network."""
    recipe = project.load(name)
    lock = LockFile(project, recipe).read()
    found = []
    for stack in recipe.stacks:
        known = stated.known(stack, lock)
        sources = dict(known.sources)
        for component_name, component in stack.components.items():
            if isinstance(component.source, LocalSource):
                sources[component_name] = digest(component.source)
        folder = digest(stack.dockerfile.folder) if stack.dockerfile else None
        pins = replace(known, sources=sources, folder=folder)
        found.append(Side(stack.name + suffix, stack, pins))
    return found


def earlier(
    project: Project, name: str, revision: str, there: Callable[[Path], Path]
) -> list[Side]:
    """Load the recipe from a checkout of `revision`. `there` maps a path into that checkout."""
    with errors_at(project, revision, there):
        found = as_it_was(project, name, there)
        return of_recipe(*found, f"@{revision}") if found else [Side(f"{name}@{revision}")]


def as_it_was(
    project: Project, name: str, there: Callable[[Path], Path]
) -> tuple[Project, str] | None:
    """Return the project in a checkout and the recipe's name there, or None if it is newer."""
    own_folders = tuple(map(there, project.own_folders))
    then = Project(there(project.folder), _shipped_files(there), own_folders)
    typed = str(there(Path(name))) if _PATH.search(name) else name
    # A shipped recipe of that name must not stand in for one that the project added since.
    if _is_own(project, name) and not _is_own(then, typed):
        return None
    return then, typed


@contextmanager
def errors_at(project: Project, revision: str, there: Callable[[Path], Path]) -> Iterator[None]:
    """Make an error raised inside name the revision, in place of its temporary checkout."""
    try:
        yield
    except ImagebuildError as error:
        checkout = f"{there(project.folder).parent}/"
        raise error.of(
            replace(problem, where=(problem.where or checkout).replace(checkout, f"{revision}:"))
            for problem in error.problems
        ) from None


def _is_own(project: Project, name: str) -> bool:
    return project.has(name) and not project.is_shipped(project.locate(name))


def _variant(side: Side) -> str | None:
    return side.manifest.get("recipe")


def _shipped_files(there: Callable[[Path], Path]) -> Files:
    """Show the shipped catalogue and recipes as they were, if the repository itself holds them."""
    tracked = [folder for folder in (catalog.SHIPPED, SHIPPED) if there(folder).is_dir()]

    def redirect(path: Path) -> Path:
        return there(path) if any(map(path.is_relative_to, tracked)) else path

    return Redirected(Disk(), redirect)


def _at_revision(project: Project, name: str, revision: str, *, whole: bool) -> list[Side]:
    from imagebuild.sources import git  # Slow to import, and two plain recipes do not need it.

    with git.revision(project.folder, revision, whole=whole) as there:
        return earlier(project, name, revision, there)


def _of_image(emit: Emit, typed: str) -> Side:
    from imagebuild.pipeline import wiring  # Slow to import, and two recipes do not need it.

    reference = parse_image(typed, None)
    services = wiring.services(emit)
    published = None
    if reference.registry == LOCAL_REGISTRY:
        local = services.engine.image(typed)
        labels = local.labels if local else None
    else:
        published = services.registry.inspect(reference, "linux/amd64")
        labels = published.labels if published else None
    if labels is None:
        raise RegistryError(f"there is no image {reference}", remedy="Check its name and its tag.")
    if tags.ImageInfo.of_labels(labels) is None:
        raise UsageError(
            f"imagebuild did not make {reference}, so it has no list of components to compare",
            remedy="Name a recipe, or an image that imagebuild built.",
        )
    return Side(typed, labels=labels, layers=published.sized_layers if published else ())
