"""`init`, `schema` and `render`. None needs a network or an engine."""

from typing import Annotated

from typer import Argument, Option, echo

from imagebuild.cli import options as opt
from imagebuild.cli import output
from imagebuild.errors import AnswerIsNo, Problem


def init(
    recipe: Annotated[
        str, Argument(metavar="[RECIPE]", help="A shipped recipe.", autocompletion=opt.recipe_names)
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
    from imagebuild.commands import starting
    from imagebuild.host import disk
    from imagebuild.recipe.loading.project import Project
    from imagebuild.update import rendered

    files = starting.files(Project(folder), recipe)
    with disk.all_or_nothing(files):
        for path, content in files.items():
            disk.write(path, content)
        project = Project(folder)
        recipes = [project.load(path) for path in files if path.suffix == ".yaml"]
        folders = {
            root / n: f for each in recipes for n, f in rendered.folders(project, each).items()
        }
        for path, wanted in folders.items():
            rendered.write(wanted, path)
    text = [f"wrote {path}" for path in (*files, *folders)]
    text.append(f"Next, run `imagebuild lock {recipe}` and `imagebuild build {recipe}`.")
    output.reply(as_json, {"files": [*files, *folders]}, text)


def schema(folder: opt.Folder = opt.RECIPES, as_json: opt.Json = False) -> None:
    """Print the JSON Schema of a recipe, with this project's components.

    An editor finds it by the first line of a recipe:

    \b
      # yaml-language-server: $schema=recipe.schema.json

    \b
    Example:
      imagebuild schema > recipes/recipe.schema.json
    """
    from imagebuild.cli import loading
    from imagebuild.commands import starting

    echo(starting.schema_text(loading.project(folder)), nl=False)


def render(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    check: Annotated[bool, Option("--check", help="Write nothing; exit 1 on drift.")] = False,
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
    from imagebuild.cli import loading
    from imagebuild.recipe.loading import overrides
    from imagebuild.update import rendered

    project = loading.project(folder, root)
    loaded = loading.load(project, recipes, every, overrides.parse(settings or (), sources or ()))
    folders = {
        n: f for recipe in loaded.recipes for n, f in rendered.folders(project, recipe).items()
    }
    if every and not loaded.errors:
        folders |= {name: {} for name in rendered.names_under(root) if name not in folders}

    listed, text, problems = [], [], []
    for name, wanted in folders.items():
        changed = rendered.drift(wanted, root / name)
        status = "ok" if not changed else "drift" if check else "written" if wanted else "removed"
        if changed and check:
            remedy = (
                f"Run `imagebuild render {name if wanted else '--all'}`, and commit the result."
            )
            message = "is not what its recipe renders" if wanted else "has no recipe any more"
            problems.append(Problem(f"{root / name} {message}", None, remedy, tuple(changed[:20])))
        elif changed:
            rendered.write(wanted, root / name)
        listed.append({"name": name, "path": root / name, "status": status, "changed": changed})
        text.append(f"{root / name}: {'up to date' if status == 'ok' else status}")
    error = loaded.error or (AnswerIsNo.of(problems) if problems else None)
    output.reply(as_json, {"recipes": listed}, text, error)
