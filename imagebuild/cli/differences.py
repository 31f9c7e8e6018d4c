"""The two sides of a `diff`, and a difference as text."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from imagebuild.cli import output
from imagebuild.errors import ImagebuildError, RecipeError, RegistryError, UsageError
from imagebuild.host.local_path import LocalPath, digest
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.oci.reference import parse_image
from imagebuild.pins import stated
from imagebuild.pins.locks import LockFile
from imagebuild.recipe import tags
from imagebuild.recipe.loading import catalog, project
from imagebuild.recipe.loading.files import Disk, Files
from imagebuild.recipe.loading.project import Project
from imagebuild.report.difference import shortened
from imagebuild.update.differences import Difference, Side
from imagebuild.update.views import Redirected

_PATH = re.compile(r"/|\.ya?ml$")


def sides(project: Project, typed: str) -> list[Side]:
    """NAME, NAME@REVISION or an image. A matrix gives a side for each variant."""
    if project.has_file(typed):  # A path may have an @ in it.
        return of_recipe(project, typed)
    name, _, revision = typed.partition("@")
    if not project.has(name) and (":" in name or revision.startswith("sha256:")):
        return [_image(typed)]
    if not revision:
        return of_recipe(project, name)
    if not _PATH.search(name):
        with suppress(RecipeError):  # it names a file outside the recipes' folder
            return _at_revision(project, name, revision, whole=False)
    return _at_revision(project, name, revision, whole=True)


def paired(a: Sequence[Side], b: Sequence[Side]) -> Iterator[tuple[Side, Side]]:
    """Variants are matched by name, and those that are left over, in order."""
    if len(a) == 1 or len(b) == 1:
        twins = [(x, y) for x in a for y in b if _variant(x) == _variant(y)]
        yield from (
            twins
            if twins and not all(s.stack for s in (*a, *b))
            else ((x, y) for x in a for y in b)
        )
        return
    left = [side for side in a if _variant(side) not in map(_variant, b)]
    for side in b:
        twin = next((each for each in a if _variant(each) == _variant(side)), None)
        yield twin or (left.pop(0) if left else Side("nothing")), side
    yield from ((side, Side("nothing")) for side in left)


def lines(difference: Difference) -> Iterator[str]:
    rows = []
    for change in difference.changes:
        values = " -> ".join(shortened(value) or "(none)" for value in (change.a, change.b))
        kind = {"downgrade": " (downgrade)", "upgrade": " (upgrade)"}.get(change.kind, "")
        rows.append((change.subject, change.field, values + kind))
    yield from output.table(rows, "  ")
    if not (rows or difference.rebuilds):
        yield "  no difference"
        return
    rows = [("rebuilds", step, why) for step, why in difference.rebuilds.items()]
    yield from output.table(rows, "  ")
    if difference.reused:
        yield f"  reuses    {', '.join(difference.reused)}"
    yield from (f"  warning   {warning}" for warning in difference.warnings)


def _variant(side: Side) -> str | None:
    return side.manifest.get("recipe")


def of_recipe(project: Project, name: str, suffix: str = "") -> list[Side]:
    recipe = project.load(name)
    lock, found = LockFile(project, recipe).read(), []
    for stack in recipe.stacks:
        known = stated.known(stack, lock)
        sources = ((name, each.source) for name, each in stack.components.items())
        local = {name: digest(source) for name, source in sources if isinstance(source, LocalPath)}
        folder = digest(stack.dockerfile.folder) if stack.dockerfile else None
        found.append(
            Side(
                stack.name + suffix,
                stack,
                replace(known, sources={**known.sources, **local}, folder=folder),
            )
        )
    return found


def earlier(
    project: Project, name: str, revision: str, there: Callable[[Path], Path]
) -> list[Side]:
    """The recipe in a checkout of `revision`. `there` gives where a path of today lies in that."""
    own_folders = tuple(map(there, project.own_folders))
    then = Project(there(project.folder), _shipped_files(there), own_folders)
    typed = str(there(Path(name))) if _PATH.search(name) else name
    # A shipped recipe of that name would stand in for one that the project did not have yet.
    is_new = project.has(name) and not project.is_shipped(project.locate(name))
    try:
        if is_new and (not then.has(typed) or then.is_shipped(then.locate(typed))):
            return [Side(f"{name}@{revision}")]
        return of_recipe(then, typed, f"@{revision}")
    except ImagebuildError as error:
        folder = f"{there(project.folder).parent}/"
        raise error.of(
            replace(p, where=(p.where or folder).replace(folder, f"{revision}:"))
            for p in error.problems
        ) from None


def _shipped_files(there: Callable[[Path], Path]) -> Files:
    """Show the shipped catalogue and recipes as they were, if the repository itself holds them."""
    tracked = [folder for folder in (catalog.SHIPPED, project.SHIPPED) if there(folder).is_dir()]

    def as_it_was(path: Path) -> Path:
        return there(path) if any(map(path.is_relative_to, tracked)) else path

    return Redirected(Disk(), as_it_was)


def _at_revision(project: Project, name: str, revision: str, *, whole: bool) -> list[Side]:
    from imagebuild.sources import git

    with git.revision(project.folder, revision, whole=whole) as there:
        return earlier(project, name, revision, there)


def _image(typed: str) -> Side:
    from imagebuild.cli import wiring

    reference = parse_image(typed, None)
    with wiring.services() as services:
        is_local = reference.registry == LOCAL_REGISTRY
        found = (
            services.engine.image(typed)
            if is_local
            else services.registry.inspect(reference, "linux/amd64")
        )
    if found is None:
        raise RegistryError(f"there is no image {reference}", remedy="Check its name and its tag.")
    if tags.ImageInfo.of_labels(found.labels) is None:
        raise UsageError(f"imagebuild did not make {reference}, so it does not say what it holds")
    return Side(typed, labels=found.labels)
