"""`list`, `lint`, `show` and `diff`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from imagebuild.cli import options as opt
from imagebuild.cli import output
from imagebuild.errors import ImagebuildError, UsageError, joined
from imagebuild.recipe.document import Value
from imagebuild.text.secrets import without_secrets

if TYPE_CHECKING:
    from imagebuild.pin_types import Pins
    from imagebuild.recipe.stack import Stack

# How a catalogue entry works, and not what it chose.
_MACHINERY = ("cases", "rules", "choices", "formats", "naming", "files", "description")


def list_recipes(folder: opt.Folder = opt.RECIPES, as_json: opt.Json = False) -> None:
    """List the project's recipes and the shipped ones.

    \b
    Example:
      imagebuild list --json
    """
    from imagebuild.cli import loading

    project = loading.project(folder)
    listed, rows = [], []
    for name, path in project.available().items():
        entry = {"name": name, "path": path, "shipped": project.is_shipped(path)}
        origin = "shipped" if project.is_shipped(path) else str(path)
        try:
            stacks = project.load(path).stacks
        except ImagebuildError as error:
            listed.append(entry | {"error": error.as_document()})
            rows.append((name, origin, f"(has errors: run `imagebuild lint {name}`)"))
            continue
        for stack in stacks:
            versions = {name: each.release for name, each in stack.components.items()}
            described = {"description": stack.description, "base": stack.base.image}
            listed.append(entry | described | {"name": stack.name, "components": versions})
            rows.append((stack.name, origin, stack.description or ""))
    output.reply(as_json, {"recipes": listed}, output.table(rows))


def lint(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    settings: opt.Settings = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Check recipes and their locks: schema, version rules, missing files. By default, all.

    \b
    Examples:
      imagebuild lint
      imagebuild lint v25.11-ainic --set anp.tag=v1.2.0
    """
    from imagebuild.cli import loading
    from imagebuild.pins.locks import LockFile
    from imagebuild.recipe import tags
    from imagebuild.recipe.loading import overrides
    from imagebuild.recipe.stack import Stack

    project = loading.project(folder)
    loaded = loading.load(
        project, recipes, every or not recipes, overrides.parse(settings or (), ())
    )
    errors = dict(loaded.errors)
    sound: list[Stack] = []
    for recipe in loaded.recipes:
        try:
            LockFile(project, recipe).read()
            for stack in recipe.stacks:
                tags.check(stack)
            sound += recipe.stacks
        except ImagebuildError as error:
            errors[recipe.name] = error
    listed = [
        *({"name": s.name, "status": "ok", "warnings": [*map(asdict, s.warnings)]} for s in sound),
        *({"name": n, "status": "failed", "error": e.as_document()} for n, e in errors.items()),
    ]
    text = (f"{stack.name}: ok" for stack in sound)
    output.reply(as_json, {"recipes": listed}, text, joined(errors.values()))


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
    from imagebuild.pins import stated
    from imagebuild.pins.locks import LockFile
    from imagebuild.recipe.loading import catalog, overrides

    project = loading.project(folder)
    loaded = project.load(recipe, overrides.parse(settings or (), ()))
    lock = LockFile(project, loaded).read()
    listed, text = [], []
    for stack in loaded.stacks:
        output.warn(stack.warnings)
        values, pinned = dict(_values(stack.document)), _pinned(stack, stated.known(stack, lock))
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
        str | None,
        Argument(
            metavar="A",
            help="RECIPE, RECIPE@REVISION or an image.",
            autocompletion=opt.recipe_names,
        ),
    ] = None,
    b: Annotated[
        str | None, Argument(metavar="B", help="Likewise.", autocompletion=opt.recipe_names)
    ] = None,
    changed_since: opt.ChangedSince = None,
    markdown: Annotated[bool, Option("--markdown", help="For a pull request.")] = False,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Compare versions, pins and flags, and say what rebuilds. No image is pulled.

    \b
    Examples:
      imagebuild diff v25.10-ainic v25.11-ainic
      imagebuild diff v25.11-ainic@main v25.11-ainic
      imagebuild diff --changed-since origin/main --markdown
      imagebuild diff registry.example.org/ml/primus:v25.11-ainic v25.11-ainic
    """
    from imagebuild.cli import affected, differences, github, loading
    from imagebuild.report import difference
    from imagebuild.update.differences import between

    project, error = loading.project(folder), None
    if a and b and changed_since is None:
        pairs = differences.paired(differences.sides(project, a), differences.sides(project, b))
        found = [between(*pair) for pair in pairs]
    elif changed_since is not None and not a:
        loaded = loading.load(project, None, every=True)
        found, error = [*affected.since(project, loaded, changed_since)], loaded.error
    else:
        raise UsageError("give A and B, or --changed-since", remedy="See `imagebuild diff --help`.")
    github.summarise(line for each in found for line in (*difference.markdown(each), ""))
    text: list[str] = []
    for each in found:
        text += (
            [*difference.markdown(each), ""]
            if markdown
            else [f"{each.a} -> {each.b}", *differences.lines(each)]
        )
    document = {"diffs": [difference.document(each) for each in found]}
    output.reply(as_json, document, text or [f"no recipe has changed since {changed_since}"], error)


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
