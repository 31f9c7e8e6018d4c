"""The recipes that a command line names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.cli import output
from imagebuild.cli.options import DOCKERFILES, RECIPES
from imagebuild.errors import ImagebuildError, Problem, UsageError, joined
from imagebuild.host.machine import default_home
from imagebuild.recipe.loading.project import SUFFIXES, Project, Recipe
from imagebuild.recipe.resolving.resolve import Overrides
from imagebuild.recipe.stack import Stack


@dataclass(frozen=True)
class Loaded:
    recipes: Sequence[Recipe]
    errors: dict[str, ImagebuildError]
    """By the name of the recipe that did not load."""

    @property
    def stacks(self) -> list[Stack]:
        return [stack for recipe in self.recipes for stack in recipe.stacks]

    @property
    def error(self) -> ImagebuildError | None:
        return joined(self.errors.values())


def project(folder: Path, rendered: Path = DOCKERFILES) -> Project:
    if folder != RECIPES and not folder.is_dir():
        raise UsageError(f"{folder} is not a directory", where="--recipes")
    above = (parent / RECIPES for parent in Path.cwd().parents if not folder.is_dir())
    if found := next((each for each in above if any(each.glob("*.lock"))), None):
        remedy = f"For those of {found}, run this in {found.parent}."
        output.warn(
            [Problem("there are no recipes here, so only shipped ones are seen", None, remedy)]
        )
    return Project(folder, own_folders=(rendered, folder, default_home()))


def load(
    project: Project, names: Sequence[str] | None, every: bool, overrides: Overrides | None = None
) -> Loaded:
    if bool(names) == every:
        raise UsageError("name some recipes, or give --all", remedy="`imagebuild list` shows them.")
    recipes: dict[tuple[str, ...], Recipe] = {}
    errors = {}
    for name in names or project.all():
        try:
            recipe = project.load(name, overrides)
            recipes[tuple(stack.name for stack in recipe.stacks)] = recipe
        except ImagebuildError as error:
            errors[Path(name).stem if name.endswith(SUFFIXES) else name] = error
    loaded = Loaded(list(recipes.values()), errors)
    output.warn(warning for stack in loaded.stacks for warning in stack.warnings)
    return loaded
