"""`show`, `diff`, `init` and `schema`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from imagebuild.cli import options as opt
from imagebuild.cli import output
from imagebuild.model.document import Value
from imagebuild.model.source import without_secrets

if TYPE_CHECKING:
    from imagebuild.model.lock import Pins
    from imagebuild.model.stack import Stack

# How a catalogue entry works, and not what it chose.
_MACHINERY = ("cases", "rules", "choices", "formats", "naming", "files", "description")


def show(
    recipe: opt.OneRecipe,
    settings: opt.Settings = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Print a recipe as it resolves, with the file and the line of each value.

    \b
    Example:
      imagebuild show v25.11-ainic
    """
    from imagebuild.cli import loading
    from imagebuild.core import pins
    from imagebuild.project import catalog, overrides
    from imagebuild.project.locks import LockFile

    project = loading.project(folder)
    loaded = project.load(recipe, overrides.parse(settings or (), ()))
    lock = LockFile(project, loaded).read()
    listed, text = [], []
    for stack in loaded.stacks:
        output.warn(stack.warnings)
        values, pinned = dict(_values(stack.document)), _pinned(stack, pins.known(stack, lock))
        described = [
            {
                "path": path,
                "value": _plain(each),
                "file": each.origin.file,
                "line": each.origin.line,
            }
            for path, each in values.items()
        ]
        listed.append({"name": stack.name, "values": described, "pins": pinned})
        shipped = f"{catalog.SHIPPED.parent}/"
        rows = [
            (f"{path.removeprefix('components.')}: {_short(v)}", str(v.origin).replace(shipped, ""))
            for path, v in values.items()
        ]
        rows += [(f"pin of {name}: {pin or 'not locked yet'}", "") for name, pin in pinned.items()]
        text += [stack.name, *(f"  {said:<76}  {origin}".rstrip() for said, origin in rows)]
    output.reply(as_json, {"recipes": listed}, text)


def diff(
    a: Annotated[
        str,
        Argument(
            metavar="A",
            help="RECIPE, RECIPE@REVISION or an image.",
            autocompletion=opt.recipe_names,
        ),
    ],
    b: Annotated[str, Argument(metavar="B", help="Likewise.", autocompletion=opt.recipe_names)],
    markdown: Annotated[bool, Option("--markdown", help="For a pull request.")] = False,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Compare versions, pins and flags, and say what rebuilds. No image is pulled.

    \b
    Examples:
      imagebuild diff v25.10-ainic v25.11-ainic
      imagebuild diff v25.11-ainic@main v25.11-ainic --markdown
      imagebuild diff registry.example.org/ml/primus:v25.11-ainic v25.11-ainic
    """
    from imagebuild.cli import differences, loading
    from imagebuild.core.differences import between
    from imagebuild.core.reports import difference

    project = loading.project(folder)
    pairs = differences.paired(differences.sides(project, a), differences.sides(project, b))
    found = [between(*pair) for pair in pairs]
    text: list[str] = []
    for each in found:
        text += (
            [*difference.markdown(each), ""]
            if markdown
            else [f"{each.a} -> {each.b}", *differences.lines(each)]
        )
    output.reply(as_json, {"diffs": [difference.document(each) for each in found]}, text)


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
    from imagebuild import disk
    from imagebuild.project import rendered, starting
    from imagebuild.project.recipes import Project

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
    from imagebuild.project import starting

    typer.echo(starting.schema_text(loading.project(folder)), nl=False)


def _values(document: Value) -> Iterator[tuple[str, Value]]:
    for path, value in document.leaves():
        if not (path[0] == "components" and set(path[2:3]) & set(_MACHINERY)):
            yield ".".join(path), value


def _pinned(stack: "Stack", known: "Pins") -> dict[str, str | None]:
    lockable = (name for name, each in stack.components.items() if hasattr(each.source, "request"))
    return {"base": known.base} | {name: known.sources.get(name) for name in lockable}


def _plain(value: Value) -> object:
    return json.loads(without_secrets(json.dumps(value.plain())))


def _short(value: Value) -> str:
    if isinstance(value.data, tuple):
        names = (item.entries.get("name", item).text or "..." for item in value.data)
        return without_secrets(f"[{', '.join(names)}]")
    first, *more = (value.text or "").strip().split("\n")
    return without_secrets(first + " ..." * bool(more))
