"""`imagebuild outdated`."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import paths
from imagebuild.errors import joined
from imagebuild.pipeline import wiring
from imagebuild.results.versions import OutdatedComponent, OutdatedRecipe
from imagebuild.text.table import table
from imagebuild.text.units import short
from imagebuild.update import bumping
from imagebuild.update.workspace import Workspace


@dataclass(frozen=True)
class OutdatedRequest(requests.InProject):
    """With no name, it looks at all recipes.

    Example:
      imagebuild outdated v25.10-ainic --source-dir /mnt/bundles
    """

    recipe: requests.Recipes = None
    _: KW_ONLY
    all: requests.All = False
    source_dir: requests.SourceDirs = None


def run(request: OutdatedRequest, caller: Caller) -> Answer[list[OutdatedRecipe]]:
    loaded = request.load(caller, request.recipe, every=request.all or not request.recipe)
    services = wiring.services(caller.emit, paths(request.source_dir))
    found = []
    text = []
    errors = [loaded.error]
    for recipe in loaded.recipes:
        for stack in recipe.stacks:
            workspace = Workspace(loaded.project, recipe.path)
            components = list(bumping.outdated(workspace, stack, services))
            found.append(OutdatedRecipe(stack.name, components))
            text += [stack.name, *table(_rows(components), "  ")]
            errors += (each.error.as_error() for each in components if each.error)
    return Answer(found, text, joined(errors), {"recipes": found})


def _rows(found: Sequence[OutdatedComponent]) -> Iterator[tuple[str, str, str]]:
    for each in found:
        said = []
        if each.newer:
            said.append(", ".join(newer.version for newer in each.newer if not newer.forbidden))
        if moved := each.moved:
            change = f"{short(moved.locked)} -> {short(moved.upstream)}"
            said.append(f"the {moved.subject} has moved: {change}")
        elif each.note:
            said.append("(could not be listed)" if each.error else f"({each.note})")
        elif not each.newer:
            said.append("up to date")
        yield each.name, (each.current or "")[:24], said[0]
        yield from (("", "", text) for text in said[1:])
        for release in each.newer:
            if release.forbidden:
                yield "", "", f"{release.version} is forbidden: {release.forbidden}"


outdated = Command(OutdatedRequest, run)
