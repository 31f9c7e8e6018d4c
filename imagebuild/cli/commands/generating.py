"""`init`, `schema` and `render`. None needs a network or an engine."""

from typing import Annotated

from typer import Argument, Option, echo

from imagebuild.cli import options as opt
from imagebuild.cli import output


def init(
    recipe: Annotated[
        str | None,
        Argument(
            metavar="[RECIPE]",
            help="The shipped recipe to copy, by default v25.11-ainic. With --base, the name of"
            " the new recipe, by default mine.",
            autocompletion=opt.recipe_names,
        ),
    ] = None,
    root: opt.Output = opt.DOCKERFILES,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
    base: Annotated[
        str | None, Option("--base", metavar="IMAGE", help="Start a blank recipe on this image.")
    ] = None,
    system: Annotated[
        str | None,
        Option(
            "--ci",
            metavar="github|gitlab",
            help="Also write pipelines. If the project has recipes, write only the pipelines.",
        ),
    ] = None,
    package: Annotated[
        str | None,
        Option(
            "--package",
            metavar="URL|WHEEL",
            help="Where the pipelines install imagebuild from. By default, where this one is from.",
        ),
    ] = None,
) -> None:
    """Start a project here, from a shipped recipe or a blank one, or add CI pipelines to it.

    \b
    Examples:
      imagebuild init v25.10-ainic
      imagebuild init mine --base docker.io/rocm/dev-ubuntu-24.04:7.1
      imagebuild init --ci gitlab
    """
    from imagebuild.commands import starting

    done = starting.init(
        output.emit, recipe, base=base, system=system, package=package, root=root, folder=folder
    )
    text = [f"wrote {path}" for path in done.files] or ["The project has all these files already."]
    output.reply(as_json, {"files": done.files}, [*text, *done.next_steps])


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
