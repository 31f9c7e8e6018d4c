"""`init`: start a project, or add pipelines to one. It needs no network and no engine."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from imagebuild import resources
from imagebuild.commands import ci
from imagebuild.commands.generating import SCHEMA_FILE, schema_text
from imagebuild.commands.options import DOCKERFILES, RECIPES
from imagebuild.errors import UsageError, suggestion
from imagebuild.events import Emit, Warned
from imagebuild.host import disk
from imagebuild.oci.reference import parse_image
from imagebuild.recipe.loading.project import NAME, SHIPPED, SUFFIXES, Project
from imagebuild.steps.standalone import Folder
from imagebuild.text.quoting import Code
from imagebuild.update import rendered

DEFAULT_SHIPPED = "v25.11-ainic"
DEFAULT_BLANK = "mine"


@dataclass(frozen=True)
class Initialised:
    files: list[Path]
    """The files and folders that were written."""
    next_steps: list[str]


def init(
    emit: Emit,
    recipe: str | None,
    *,
    base: str | None,
    system: str | None,
    package: str | None,
    root: Path,
    folder: Path,
) -> Initialised:
    """Write a first recipe, the pipelines for the CI `system`, or both. Overwrite nothing."""
    _check_options(system, package, root, folder)
    project = Project(folder)
    has_recipe = recipe in project.own() if recipe else bool(project.own())
    recipe_files: dict[Path, bytes] = {}
    next_steps = []
    if base is not None:
        name = recipe or DEFAULT_BLANK
        recipe_files = blank_files(project, name, base)
        next_steps.append(f"Next, edit {folder / name}.yaml, and run `imagebuild build {name}`.")
    elif not (system and has_recipe):
        name = recipe or DEFAULT_SHIPPED
        recipe_files = first_files(project, name)
        next_steps.append(f"Next, run `imagebuild lock {name}` and `imagebuild build {name}`.")
    pipelines = ci.pipelines(system, package) if system is not None else ci.Pipelines({})

    files = recipe_files | pipelines.files
    _require_own_schema(folder / SCHEMA_FILE, files)
    with disk.all_or_nothing(files):
        for path, content in files.items():
            disk.write(path, content)
        # A blank recipe is about to be edited, so its Dockerfile would only be out of date.
        copied = [path for path in recipe_files if path.suffix in SUFFIXES and base is None]
        folders = _render(Project(folder), copied, root)
    for warning in pipelines.warnings:
        emit(Warned(warning))
    return Initialised([*files, *folders], [*next_steps, *pipelines.next_steps])


def blank_files(project: Project, name: str, base: str) -> dict[Path, bytes]:
    """Return the schema, and a recipe that has only a base and comments on what to add."""
    if not re.fullmatch(NAME, name) or name.endswith(SUFFIXES):
        remedy = "Use only letters, digits and . _ - and leave out the folder and `.yaml`."
        raise UsageError(f"'{name}' cannot be the name of a recipe", remedy=remedy)
    _require_new(project, name)
    image = base.strip()
    parse_image(image, "--base")
    text = resources.render("recipe", image=Code(json.dumps(image)), name=name)
    return {
        project.folder / f"{name}.yaml": text.encode(),
        project.folder / SCHEMA_FILE: schema_text(project).encode(),
    }


def first_files(project: Project, name: str) -> dict[Path, bytes]:
    """Return the schema, and copies of a shipped recipe with its ancestors, locks and patches.

    They are copies so that an upgrade of imagebuild does not change them.
    """
    shipped = Project(SHIPPED)
    _require_new(project, name)
    if name not in shipped.own():
        remedy = f"{suggestion(name, shipped.own())} For a blank recipe, add --base IMAGE."
        raise UsageError(f"no shipped recipe is called '{name}'", remedy=remedy)
    recipe = shipped.load(name)
    originals = [path for each in recipe.lineage for path in (each, each.with_suffix(".lock"))]
    for stack in recipe.stacks:
        for component in stack.components.values():
            originals += (SHIPPED / patch for patch in component.spec.patches)

    files = {}
    for original in originals:
        copy = project.folder / original.relative_to(SHIPPED)
        # If the project has an ancestor of that name, the new recipe extends that one.
        if original.exists() and not copy.exists() and copy.stem not in project.own():
            files[copy] = original.read_bytes()
    files[project.folder / SCHEMA_FILE] = schema_text(project).encode()
    return files


def _check_options(system: str | None, package: str | None, root: Path, folder: Path) -> None:
    if package is not None and system is None:
        raise UsageError("--package is only for the pipelines", remedy="Add --ci, or leave it out.")
    is_standard = folder.resolve() == RECIPES.resolve() and root.resolve() == DOCKERFILES.resolve()
    if system and not is_standard:
        raise UsageError(
            f"the pipelines use {RECIPES}/ and {DOCKERFILES}/, and no other folders",
            remedy="Leave out --recipes and --output.",
        )


def _require_new(project: Project, name: str) -> None:
    if name in project.own():
        remedy = "Edit it, or start from another recipe."
        raise UsageError(f"{project.own()[name]} is there already", remedy=remedy)


def _require_own_schema(path: Path, files: dict[Path, bytes]) -> None:
    if path in files and path.exists() and b'"An imagebuild recipe"' not in path.read_bytes():
        remedy = "Move it away, and run this again. Nothing was written."
        raise UsageError("imagebuild did not write this file", where=path, remedy=remedy)


def _render(project: Project, recipes: list[Path], root: Path) -> list[Path]:
    """Write the recipes' Dockerfiles, and return their folders."""
    folders: dict[str, Folder] = {}
    for path in recipes:
        folders |= rendered.folders(project, project.load(path))
    for name, wanted in folders.items():
        rendered.require_writable(wanted, root / name)
    for name, wanted in folders.items():
        rendered.write(wanted, root / name)
    return [root / name for name in folders]
