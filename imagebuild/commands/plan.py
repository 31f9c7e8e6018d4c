"""`imagebuild plan`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace

from imagebuild.commands import answers, requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.compiling import Planning
from imagebuild.commands.options import path_or_none, paths
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import planning, wiring
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.text.table import table


@dataclass(frozen=True)
class PlanRequest(Planning, requests.WithSources):
    """It changes no file and pulls nothing.

    Examples:
      imagebuild plan v25.11-ainic
      imagebuild plan v25.11-ainic --set ucx.version=1.18.0
    """

    recipe: requests.Recipes = None
    _: KW_ONLY
    all: requests.All = False
    changed_since: requests.ChangedSince = None
    repository: requests.Repository = None
    pins: requests.PinsPath = None
    locked: requests.Locked = False


def run(request: PlanRequest, caller: Caller) -> Answer[RecipeResult]:
    loaded = request.load_changed(caller, request.recipe, request.all, request.changed_since)
    pins = path_or_none(request.pins)
    targets = wiring.targets(loaded.project, loaded.recipes, writable=False, pins=pins)
    services = wiring.services(caller.emit, paths(request.source_dir), offline=request.offline)
    resolver = PinResolver(services, request.locked or bool(pins), request.offline, may_pull=False)
    cache = request.shared_cache(services)
    destination = wiring.destination(request.repository, None, request.folder)
    previews = [planning.preview(target, destination, cache, resolver) for target in targets]

    results = [result for result, _ in previews]
    answer = replace(answers.of_recipes(loaded, results), text=_lines(results))
    if answer.error:
        return answer
    jobs = planning.matrix(plan for _, plan in previews if plan)
    matrix = json.dumps({"include": list(map(vars, jobs))}) + "\n"
    return replace(answer, formats={"matrix": replace(answer, verbatim=matrix)})


def _lines(results: Iterable[RecipeResult]) -> Iterator[str]:
    for result in results:
        if result.steps:
            count = sum(step.action == "build" for step in result.steps)
            yield f"{result.name}: {count} of {len(result.steps)} steps to build"
            rows = [(step.action, step.name, step.key[:12], step.reason) for step in result.steps]
            yield from table(rows, "  ")


plan = Command(
    PlanRequest, run, {"matrix": "Print the missing compiles as a CI matrix, for `build --step`."}
)
