"""`--changed-since`: the recipes that a branch has changed, whichever file it did that through."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from imagebuild import resources
from imagebuild.checks import definitions
from imagebuild.cli import differences, loading, output
from imagebuild.cli.loading import Loaded
from imagebuild.cli.options import DOCKERFILES
from imagebuild.errors import ImagebuildError
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.resolving.resolve import Overrides
from imagebuild.sources import git
from imagebuild.update.differences import Difference, Side, between

# The scripts and templates that imagebuild itself runs in every recipe's steps and checks.
_OWN_SCRIPTS = [resources.DATA / name for name in ("scripts", "templates")]


def since(project: Project, loaded: Loaded, revision: str) -> Iterator[Difference]:
    """For each stack that differs from what it was where this branch left `revision`."""
    start = git.fork_point(project.folder, revision)
    touched = git.changed_in(DOCKERFILES, start)
    with git.revision(project.folder, start, whole=True) as there:
        all_are_touched = any(
            there(folder) != folder and git.changed_in(folder, start) for folder in _OWN_SCRIPTS
        )
        for recipe in loaded.recipes:
            name = (
                recipe.name if project.available().get(recipe.name) == recipe.path else recipe.path
            )
            try:
                before = differences.earlier(project, str(name), revision, there)
                now = differences.of_recipe(project, str(name))
            except ImagebuildError:  # it was broken then, or its lock is now, which will be told
                before, now = [], [Side(stack.name, stack) for stack in recipe.stacks]
            then = {side.stack.name: side for side in before if side.stack}
            for side in now:
                earlier = then.get(side.name, Side(f"{side.name}@{revision}"))
                found = between(earlier, side)
                # An upgrade of imagebuild shows only in the files that it has rendered.
                is_touched = all_are_touched or side.name in touched
                if (
                    found.changes
                    or found.rebuilds
                    or is_touched
                    or _unkeyed(earlier) != _unkeyed(side)
                ):
                    yield found


def _unkeyed(side: Side) -> object:
    """Gather what a recipe runs with that is in no key, for comparison."""
    if side.stack is None:
        return None
    secrets = {name: each.spec.secrets for name, each in side.stack.components.items()}
    return definitions.of_stack(side.stack), side.stack.nics, secrets


def load(
    project: Project,
    typed: Sequence[str] | None,
    every: bool,
    overrides: Overrides,
    revision: str | None,
) -> Loaded:
    """As `loading.load`. With a revision, only what is affected, and no name need be given."""
    if revision is None:
        return loading.load(project, typed, every, overrides)
    loaded = loading.load(project, typed, every or not typed, overrides)
    names = {difference.b for difference in since(project, loaded, revision)}
    if not names:
        output.note(f"no recipe has changed since {revision}")
    recipes = (
        replace(recipe, stacks=tuple(stack for stack in recipe.stacks if stack.name in names))
        for recipe in loaded.recipes
    )
    return replace(loaded, recipes=[recipe for recipe in recipes if recipe.stacks])
