"""`imagebuild list`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.errors import ImagebuildError
from imagebuild.recipe.loading.project import Project
from imagebuild.results.recipes import ListedRecipe
from imagebuild.text.table import table


@dataclass(frozen=True)
class ListRequest(requests.InProject):
    """
    Example:
      imagebuild list --json
    """


def run(request: ListRequest, caller: Caller) -> Answer[list[ListedRecipe]]:
    listed = list(_recipes(request.open_project(caller)))
    return Answer(listed, table(map(_row, listed)), document={"recipes": listed})


def _recipes(project: Project) -> Iterator[ListedRecipe]:
    for name, path in project.available().items():
        file = ListedRecipe(name, str(path), project.is_shipped(path))
        try:
            stacks = project.load(path).stacks
        except ImagebuildError as error:
            yield replace(file, error=error.failure)
            continue
        for stack in stacks:
            yield replace(
                file,
                name=stack.name,
                description=stack.description,
                base=str(stack.base.image),
                components={name: each.release for name, each in stack.components.items()},
            )


def _row(recipe: ListedRecipe) -> tuple[str, str, str]:
    origin = "shipped" if recipe.shipped else recipe.path
    if recipe.error:
        return recipe.name, origin, f"(has errors: run `imagebuild lint {recipe.name}`)"
    return recipe.name, origin, recipe.description or ""


list_recipes = Command(ListRequest, run)
