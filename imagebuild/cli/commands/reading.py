"""`list`, `lint` and `render`. None needs a network or an engine."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from imagebuild.cli import options as opt
from imagebuild.cli import output
from imagebuild.errors import AnswerIsNo, ImagebuildError, Problem, joined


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
    from imagebuild.core import tags
    from imagebuild.model.stack import Stack
    from imagebuild.project import overrides
    from imagebuild.project.locks import LockFile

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
    from imagebuild.project import overrides, rendered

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
