"""`imagebuild render`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Option
from imagebuild.errors import AnswerIsNo, Problem
from imagebuild.results.recipes import RenderedFolder
from imagebuild.steps.standalone import Folder
from imagebuild.update import rendered


@dataclass(frozen=True)
class RenderRequest(requests.WithDockerfiles, requests.WithSources):
    """
    Examples:
      imagebuild render v25.11-ainic
      imagebuild render --all --check
    """

    recipe: requests.Recipes = None
    _: KW_ONLY
    all: requests.All = False
    check: Annotated[bool, Option("Write nothing. Exit 1 if a rendered file is out of date.")] = (
        False
    )


def run(request: RenderRequest, caller: Caller) -> Answer[list[RenderedFolder]]:
    loaded = request.load(caller, request.recipe, every=request.all)
    root = Path(request.output)
    folders: dict[str, Folder] = {}
    for recipe in loaded.recipes:
        folders |= rendered.folders(loaded.project, recipe)
    if request.all and not loaded.errors:
        for name in rendered.names_under(root):
            folders.setdefault(name, {})  # Its recipe is gone, so it should hold nothing.
    if not request.check:
        for name, wanted in folders.items():
            rendered.require_writable(wanted, root / name)

    listed = []
    problems = []
    for name, wanted in folders.items():
        path = root / name
        changed = rendered.drift(wanted, path, as_cloned=request.check)
        folder = RenderedFolder(name, str(path), "ok", changed)
        if changed and request.check:
            folder = replace(folder, status="drift")
            problems.append(_drift_problem(path, changed, has_recipe=bool(wanted)))
        elif changed:
            rendered.write(wanted, path)
            folder = replace(folder, status="written" if wanted else "removed")
        listed.append(folder)
    text = [
        f"{each.path}: {'up to date' if each.status == 'ok' else each.status}" for each in listed
    ]
    drift = AnswerIsNo.of(problems) if problems else None
    return Answer(listed, text, loaded.error or drift, {"recipes": listed})


def _drift_problem(path: Path, changed: Sequence[str], *, has_recipe: bool) -> Problem:
    message = "is not what its recipe renders" if has_recipe else "has no recipe any more"
    remedy = (
        f"Run `imagebuild render {path.name if has_recipe else '--all'}`, and commit the result."
    )
    return Problem(f"{path} {message}", None, remedy, list(changed[:20]))


render = Command(RenderRequest, run)
