"""`list`, `lint`, `show` and `diff`."""

from typing import Annotated

from typer import Argument, Option

from imagebuild.cli import github, output, progress
from imagebuild.cli import options as opt
from imagebuild.recipe.document import Value
from imagebuild.text.secrets import without_secrets


def list_recipes(folder: opt.Folder = opt.RECIPES, as_json: opt.Json = False) -> None:
    """List the project's recipes and the shipped ones.

    \b
    Example:
      imagebuild list --json
    """
    from imagebuild.commands import inspecting

    listed = []
    rows = []
    for file in inspecting.list_recipes(output.emit, folder=folder):
        entry = {"name": file.name, "path": file.path, "shipped": file.shipped}
        origin = "shipped" if file.shipped else str(file.path)
        if file.error:
            listed.append(entry | {"error": file.error.as_document()})
            rows.append((file.name, origin, f"(has errors: run `imagebuild lint {file.name}`)"))
        for stack in file.stacks:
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
    from imagebuild.commands import inspecting

    linted = inspecting.lint(output.emit, recipes, every=every, settings=settings, folder=folder)
    listed: list[dict[str, object]] = []
    for stack in linted.stacks:
        warnings = [warning.as_document() for warning in stack.warnings]
        listed.append({"name": stack.name, "status": "ok", "warnings": warnings})
    for name, error in linted.errors.items():
        listed.append({"name": name, "status": "failed", "error": error.as_document()})
    text = [f"{stack.name}: ok" for stack in linted.stacks]
    output.reply(as_json, {"recipes": listed}, text, linted.error)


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
    from imagebuild.commands import inspecting
    from imagebuild.recipe.loading import catalog

    stacks = inspecting.show(output.emit, recipe, settings=settings, folder=folder)
    text = []
    for stack in stacks:
        text.append(stack.name)
        for path, value in stack.values.items():
            for index, part in enumerate(value.by_file()):
                key = path.removeprefix("components.") + ("+" if index else "")
                setting = f"{key}: {_on_one_line(part)}"
                origin = str(part.origin).replace(f"{catalog.SHIPPED.parent}/", "")
                text.append(f"  {setting:<76}  {origin}".rstrip())
        text += [f"  pin of {name}: {pin or 'not locked yet'}" for name, pin in stack.pins.items()]
    output.reply(as_json, {"recipes": [stack.as_document() for stack in stacks]}, text)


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
        str | None,
        Argument(
            metavar="B",
            help="The side to compare A with, in the same forms.",
            autocompletion=opt.recipe_names,
        ),
    ] = None,
    changed_since: opt.ChangedSince = None,
    markdown: Annotated[
        bool, Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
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
    from imagebuild.cli import differences
    from imagebuild.commands import comparing
    from imagebuild.report import difference

    with progress.shown() as emit:
        compared = comparing.diff(emit, a, b, changed_since=changed_since, folder=folder)
    as_markdown: list[str] = []
    as_text: list[str] = []
    for each in compared.found:
        as_markdown += [*difference.markdown(each), ""]
        as_text += [f"{each.a} -> {each.b}", *differences.lines(each)]
    github.summarise(as_markdown)
    text = as_markdown if markdown else as_text
    if not compared.found:
        text = [f"no recipe has changed since {changed_since}"]
    document = {"diffs": [difference.document(each) for each in compared.found]}
    output.reply(as_json, document, text, compared.error)


def _on_one_line(value: Value) -> str:
    """Return a list as its items' names, and text as its first line."""
    if isinstance(value.data, tuple):
        names = (item.entries.get("name", item).text or "..." for item in value.data)
        return without_secrets(f"[{', '.join(names)}]")
    first, *more = (value.text or "").strip().split("\n")
    return without_secrets(f"{first} ..." if more else first)
