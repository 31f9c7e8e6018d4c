"""`init`, `schema` and `render`. None needs a network or an engine."""

from typing import Annotated

from typer import Argument, Option, echo

from imagebuild.cli import options as opt
from imagebuild.cli import output


def init(
    recipe: Annotated[
        str,
        Argument(
            metavar="[RECIPE]", help="The shipped recipe to copy.", autocompletion=opt.recipe_names
        ),
    ] = "v25.11-ainic",
    root: opt.Output = opt.DOCKERFILES,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Start a project here: a copy of a shipped recipe, its lock, its Dockerfile and the schema.

    \b
    Example:
      imagebuild init v25.10-ainic
    """
    from imagebuild.commands import generating

    written = generating.init(recipe, root=root, folder=folder)
    text = [f"wrote {path}" for path in written]
    text.append(f"Next, run `imagebuild lock {recipe}` and `imagebuild build {recipe}`.")
    output.reply(as_json, {"files": written}, text)


def schema(folder: opt.Folder = opt.RECIPES, as_json: opt.Json = False) -> None:
    """Print the JSON Schema of a recipe, with this project's components.

    An editor finds it by the first line of a recipe:

    \b
      # yaml-language-server: $schema=recipe.schema.json

    \b
    Example:
      imagebuild schema > recipes/recipe.schema.json
    """
    from imagebuild.commands import generating

    echo(generating.schema(output.emit, folder=folder), nl=False)


def render(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    check: Annotated[
        bool, Option("--check", help="Write nothing. Exit 1 if a rendered file is out of date.")
    ] = False,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    root: opt.Output = opt.DOCKERFILES,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Write dockerfiles/NAME/, which plain `docker build` builds.

    \b
    Examples:
      imagebuild render v25.11-ainic
      imagebuild render --all --check
    """
    from imagebuild.commands import generating

    rendered = generating.render(
        output.emit,
        recipes,
        every=every,
        check=check,
        settings=settings,
        sources=sources,
        root=root,
        folder=folder,
    )
    text = [
        f"{each.path}: {'up to date' if each.status == 'ok' else each.status}"
        for each in rendered.folders
    ]
    listed = [
        {"name": each.name, "path": each.path, "status": each.status, "changed": each.changed}
        for each in rendered.folders
    ]
    output.reply(as_json, {"recipes": listed}, text, rendered.error)
