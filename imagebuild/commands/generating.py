"""`schema` and `render`. Neither needs a network or an engine."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imagebuild.commands import loading
from imagebuild.errors import AnswerIsNo, ImagebuildError, Problem
from imagebuild.events import Emit
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.loading.project import Project, Recipe
from imagebuild.recipe.schema import of_recipes
from imagebuild.steps.standalone import Folder
from imagebuild.update import rendered

SCHEMA_FILE = "recipe.schema.json"


@dataclass(frozen=True)
class RenderedFolder:
    """What `render` found or did in one folder of Dockerfiles."""

    name: str
    path: Path
    status: Literal["ok", "drift", "written", "removed"]
    changed: list[str]


@dataclass(frozen=True)
class Rendered:
    folders: list[RenderedFolder]
    error: ImagebuildError | None


def schema(emit: Emit, *, folder: Path) -> str:
    """Return the JSON Schema of a recipe in this project."""
    return schema_text(loading.open_project(emit, folder))


def render(
    emit: Emit,
    recipes: Sequence[str] | None,
    *,
    every: bool,
    check: bool,
    settings: Sequence[str] | None,
    sources: Sequence[str] | None,
    root: Path,
    folder: Path,
) -> Rendered:
    """Write each recipe's Dockerfile under `root`. With `check`, only report what differs."""
    project = loading.open_project(emit, folder, root)
    changes = overrides.parse(settings or (), sources or ())
    loaded = loading.load_recipes(emit, project, recipes, every, changes)
    folders = _render_all(project, loaded.recipes)
    if every and not loaded.errors:
        for name in rendered.names_under(root):
            folders.setdefault(name, {})  # Its recipe is gone, so it should hold nothing.

    if not check:
        for name, wanted in folders.items():
            rendered.require_writable(wanted, root / name)

    listed = []
    problems = []
    for name, wanted in folders.items():
        path = root / name
        changed = rendered.drift(wanted, path, as_cloned=check)
        if not changed:
            listed.append(RenderedFolder(name, path, "ok", changed))
        elif check:
            listed.append(RenderedFolder(name, path, "drift", changed))
            problems.append(_drift_problem(path, changed, has_recipe=bool(wanted)))
        else:
            rendered.write(wanted, path)
            listed.append(RenderedFolder(name, path, "written" if wanted else "removed", changed))
    drift = AnswerIsNo.of(problems) if problems else None
    return Rendered(listed, loaded.error or drift)


def schema_text(project: Project) -> str:
    """Return the JSON Schema of a recipe, with the components of the project's catalogue."""
    return json.dumps(of_recipes(project.catalog), indent=2) + "\n"


def _render_all(project: Project, recipes: Iterable[Recipe]) -> dict[str, Folder]:
    folders: dict[str, Folder] = {}
    for recipe in recipes:
        folders |= rendered.folders(project, recipe)
    return folders


def _drift_problem(path: Path, changed: Sequence[str], *, has_recipe: bool) -> Problem:
    message = "is not what its recipe renders" if has_recipe else "has no recipe any more"
    remedy = (
        f"Run `imagebuild render {path.name if has_recipe else '--all'}`, and commit the result."
    )
    return Problem(f"{path} {message}", None, remedy, tuple(changed[:20]))
