"""`imagebuild fetch`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Option, paths
from imagebuild.errors import ImagebuildError, joined
from imagebuild.pins import locking
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import wiring
from imagebuild.results.versions import FetchedRecipe
from imagebuild.tasks import TaskLog


@dataclass(frozen=True)
class FetchRequest(requests.WithSettings):
    """
    Example:
      imagebuild fetch v25.11-ainic --source-dir /mnt/bundles
    """

    recipe: requests.Recipes = None
    _: KW_ONLY
    all: requests.All = False
    no_base: Annotated[bool, Option("Fetch only the sources. This needs no engine.")] = False
    source_dir: requests.SourceDirs = None
    locked: requests.Locked = False


def run(request: FetchRequest, caller: Caller) -> Answer[list[FetchedRecipe]]:
    loaded = request.load(caller, request.recipe, every=request.all)
    services = wiring.services(caller.emit, paths(request.source_dir))
    resolver = PinResolver(services, request.locked)
    found = []
    errors = [loaded.error]
    for target in wiring.targets(loaded.project, loaded.recipes, writable=not request.overrides):
        tasks = TaskLog(services, target.stack.name)
        try:
            pins = locking.fetch(target, resolver, tasks, with_base=not request.no_base)
            found.append(FetchedRecipe(target.stack.name, pins))
        except ImagebuildError as error:
            errors.append(error)
    text = [f"{each.name}: fetched {', '.join(each.fetched) or 'nothing'}" for each in found]
    return Answer(found, text, joined(errors), {"recipes": found})


fetch = Command(FetchRequest, run)
