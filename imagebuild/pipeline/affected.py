"""`--changed-since`: find the recipes that a branch has changed, through whichever file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from imagebuild import resources
from imagebuild.checks import definitions, nics
from imagebuild.errors import ImagebuildError
from imagebuild.events import Emit, Noted
from imagebuild.pipeline import sides
from imagebuild.pipeline.loading import DOCKERFILES, Loaded
from imagebuild.recipe.loading.project import Project, Recipe
from imagebuild.results.recipes import Diff
from imagebuild.sources import git
from imagebuild.update.differences import Side, between

# What imagebuild itself puts into every recipe's steps and checks.
_OWN_SCRIPTS = [resources.DATA / name for name in ("scripts", "steps", "templates")]


def only_changed(emit: Emit, loaded: Loaded, revision: str | None) -> Loaded:
    """Keep only the stacks that have changed since the revision, if one is given."""
    if revision is None:
        return loaded
    changed = {difference.b for difference in since(loaded, revision)}
    if not changed:
        emit(Noted(f"no recipe has changed since {revision}"))
    recipes = []
    for recipe in loaded.recipes:
        if stacks := tuple(stack for stack in recipe.stacks if stack.name in changed):
            recipes.append(replace(recipe, stacks=stacks))
    unchanged = [stack.name for stack in loaded.stacks if stack.name not in changed]
    return replace(loaded, recipes=recipes, unchanged=unchanged)


def since(loaded: Loaded, revision: str) -> Iterator[Diff]:
    """Yield a difference for each stack that has changed since this branch left `revision`."""
    project = loaded.project
    start = git.fork_point(project.folder, revision)
    # An upgrade of imagebuild shows only in the files that it has rendered.
    rendered_again = git.changed_in(DOCKERFILES, start)
    with git.revision(project.folder, start, whole=True) as there:
        scripts_changed = any(
            there(folder) != folder and git.changed_in(folder, start) for folder in _OWN_SCRIPTS
        )
        for recipe in loaded.recipes:
            for before, now in _before_and_now(project, recipe, revision, there):
                found = between(before, now)
                if (
                    found.changes
                    or found.rebuilds
                    or scripts_changed
                    or now.name in rendered_again
                    or _unkeyed(before) != _unkeyed(now)
                ):
                    yield found


def _before_and_now(
    project: Project, recipe: Recipe, revision: str, there: Callable[[Path], Path]
) -> Iterator[tuple[Side, Side]]:
    """Pair each of the recipe's stacks with what it was at `revision`."""
    is_found_by_name = project.available().get(recipe.name) == recipe.path
    name = recipe.name if is_found_by_name else str(recipe.path)
    try:
        before = sides.earlier(project, name, revision, there)
        now = sides.of_recipe(project, name)
    except ImagebuildError:
        # The recipe was broken then, or its lock is broken now. Either way it counts as changed.
        before = []
        now = [Side(stack.name, stack) for stack in recipe.stacks]
    by_name = {side.stack.name: side for side in before if side.stack}
    for side in now:
        yield by_name.get(side.name, Side(f"{side.name}@{revision}")), side


def _unkeyed(side: Side) -> object:
    """Return the parts of a recipe that no key covers: checks, NIC versions and secrets."""
    if side.stack is None:
        return None
    secrets = {name: each.spec.secrets for name, each in side.stack.components.items()}
    return definitions.of_stack(side.stack), nics.of_stack(side.stack), secrets
