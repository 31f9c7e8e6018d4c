"""Open a project, and load the recipes that a command names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.errors import ImagebuildError, Problem, UsageError, joined
from imagebuild.events import Emit, Warned
from imagebuild.host.home import default_home
from imagebuild.recipe.loading.project import SUFFIXES, Project, Recipe
from imagebuild.recipe.resolving.resolve import Overrides
from imagebuild.recipe.stack import Stack

RECIPES = Path("recipes")
DOCKERFILES = Path("dockerfiles")


@dataclass(frozen=True)
class Loaded:
    """The recipes that loaded, and the error of each one that did not, by its name."""

    project: Project
    recipes: Sequence[Recipe]
    errors: dict[str, ImagebuildError]
    unchanged: Sequence[str] = ()
    """The stacks that --changed-since has left out."""

    @property
    def stacks(self) -> list[Stack]:
        return [stack for recipe in self.recipes for stack in recipe.stacks]

    @property
    def error(self) -> ImagebuildError | None:
        return joined(self.errors.values())

    def only_stack(self) -> Stack:
        """Return the one stack that was named, or raise the reason why there is no such stack."""
        if self.error:
            raise self.error
        require_one_variant(self.stacks)
        return self.stacks[0]


def open_project(emit: Emit, folder: Path, rendered: Path = DOCKERFILES) -> Project:
    """Return the project whose recipes are in `folder`. Warn if run in a project's subdirectory."""
    if not folder.is_dir():
        if folder != RECIPES:
            raise UsageError(f"{folder} is not a directory", where="--recipes")
        for parent in Path.cwd().parents:
            if any((parent / RECIPES).glob("*.lock")):
                message = "there are no recipes here, so only shipped ones are seen"
                remedy = f"To use the recipes in {parent / RECIPES}, run this in {parent}."
                emit(Warned(Problem(message, remedy=remedy)))
                break
    return Project(folder, own_folders=(rendered, folder, default_home()))


def load_recipes(
    emit: Emit,
    project: Project,
    names: Sequence[str] | None,
    every: bool = False,
    overrides: Overrides | None = None,
) -> Loaded:
    """Load the named recipes, or with `every` all of them, and emit their warnings."""
    if bool(names) == every:
        raise UsageError(
            "either name some recipes, or give --all", remedy="`imagebuild list` shows them."
        )
    recipes: dict[tuple[str, ...], Recipe] = {}
    errors: dict[str, ImagebuildError] = {}
    files: dict[str, Path] = {}
    for typed in names or project.all():
        try:
            recipe = project.load(typed, overrides)
            _claim_names(recipe, files)
            recipes[tuple(stack.name for stack in recipe.stacks)] = recipe
        except ImagebuildError as error:
            name = Path(typed).stem if typed.endswith(SUFFIXES) else typed
            errors[name] = joined([errors.get(name), error]) or error
    loaded = Loaded(project, list(recipes.values()), errors)
    emit_warnings(emit, loaded.stacks)
    return loaded


def emit_warnings(emit: Emit, stacks: Sequence[Stack]) -> None:
    """Emit each warning of the stacks once."""
    for warning in dict.fromkeys(warning for stack in stacks for warning in stack.warnings):
        emit(Warned(warning))


def require_one_variant(stacks: Sequence[Stack]) -> None:
    """Refuse a whole matrix where a command works on one image or returns one result."""
    if len(recipes := list(dict.fromkeys(stack.recipe for stack in stacks))) > 1:
        raise UsageError(
            f"{len(recipes)} recipes were chosen, and only one can be used",
            remedy=f"Name one: {', '.join(recipes)}.",
        )
    if len(stacks) > 1:
        raise UsageError(
            f"{stacks[0].recipe} has a matrix of {len(stacks)} variants, and only one can be used",
            remedy=f"Name one: {', '.join(stack.name for stack in stacks)}.",
        )


def _claim_names(recipe: Recipe, files: dict[str, Path]) -> None:
    """Refuse a name that another file has. Tags, logs and results all go by that name."""
    for stack in recipe.stacks:
        other = files.setdefault(stack.name, recipe.path)
        if other.resolve() != recipe.path.resolve():
            raise UsageError(
                f"{other} and {recipe.path} both give a recipe the name '{stack.name}'",
                remedy="Rename one of the files, or run the command once for each.",
            )
