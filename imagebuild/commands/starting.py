"""`init`: a project's first files, copied from a shipped recipe."""

import json
from pathlib import Path

from imagebuild.errors import UsageError, suggestion
from imagebuild.recipe import schema
from imagebuild.recipe.loading.project import SHIPPED, Project

SCHEMA_FILE = "recipe.schema.json"


def files(project: Project, name: str) -> dict[Path, bytes]:
    """The recipe with its ancestors, locks and patches. As copies, no upgrade changes them."""
    shipped = Project(SHIPPED)
    if name not in shipped.own():
        raise UsageError(
            f"no shipped recipe is called '{name}'", remedy=suggestion(name, shipped.own())
        )
    recipe = shipped.load(name)
    sources = [path for each in recipe.lineage for path in (each, each.with_suffix(".lock"))]
    for stack in recipe.stacks:
        for component in stack.components.values():
            sources += (SHIPPED / patch for patch in component.spec.patches)

    copies = {
        project.folder / p.relative_to(SHIPPED): p.read_bytes() for p in sources if p.exists()
    }
    if name in project.own():
        remedy = "Edit it, or start from another recipe."
        raise UsageError(f"{project.own()[name]} is there already", remedy=remedy)
    # An ancestor that the project has is the one that the copy will extend.
    kept = {path: content for path, content in copies.items() if not path.exists()}
    new = {path: content for path, content in kept.items() if path.stem not in project.own()}
    return {**new, project.folder / SCHEMA_FILE: schema_text(project).encode()}


def schema_text(project: Project) -> str:
    return json.dumps(schema.of_recipes(project.catalog), indent=2) + "\n"
