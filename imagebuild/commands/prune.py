"""`imagebuild prune`."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Option, Texts, texts
from imagebuild.errors import ImagebuildError, Problem, UsageError, expected
from imagebuild.events import Noted, Warned
from imagebuild.oci import deleting
from imagebuild.oci.reference import Reference, parse_repository
from imagebuild.pipeline import expiring, release_logs, wiring
from imagebuild.recipe.tags import Destination, is_reserved
from imagebuild.release.history import ReleaseLog
from imagebuild.release.pruning import Pruner
from imagebuild.release.retention import Line
from imagebuild.results.pruning import Pruning
from imagebuild.services import Services
from imagebuild.text.table import table
from imagebuild.text.units import short

Row = tuple[str, str, str]


@dataclass(frozen=True)
class PruneRequest(requests.InProject):
    """It keeps an image that another tag names, and the one that a rollback would go to.

    Examples:
      imagebuild prune v25.11-ainic --tag '{recipe}-{date}' --keep 30 --dry-run
      imagebuild prune --expire-cache --cache registry.example.org/ml/cache
    """

    recipe: requests.Recipes = None
    _: KW_ONLY
    tag: Annotated[
        Texts, Option("The line of releases: those with a tag like this one.", "TEMPLATE")
    ] = None
    keep: Annotated[int | None, Option("Keep the line's newest N releases.", "N", 1)] = None
    repository: requests.Repository = None
    expire_cache: Annotated[
        bool, Option("Delete the entries of --cache that no recipe of this project uses.")
    ] = False
    cache: requests.Cache = None
    dry_run: requests.DryRun = False


def run(request: PruneRequest, caller: Caller) -> Answer[Pruning]:
    line, cache = _line(request), _cache(request)
    project = request.open_project(caller)
    services = wiring.services(caller.emit)
    result = Pruning(request.dry_run)
    work: list[Iterator[Row]] = []
    if line:
        names = texts(request.recipe)
        histories = release_logs.find(services.registry, project, names, False, request.repository)
        work += (_prune(each, line, services, result) for each in histories)
    if cache:
        used = expiring.in_use(project, Destination(request.repository), services)
        work.append(_expire(cache, used, services, result))

    rows: list[Row] = []
    error = None
    try:
        rows.extend(chain(*work))  # After an error, this holds the rows so far.
    except (ImagebuildError, KeyboardInterrupt) as raised:
        error = expected(raised)
    counts = [f"images: {len(result.deleted)}"] if line else []
    counts += [f"entries of the cache: {len(result.expired)}"] if cache else []
    summary = f"{'would delete' if request.dry_run else 'deleted'} {', '.join(counts)}"
    return Answer(result, [*table(rows), summary], error)


def _line(request: PruneRequest) -> Line | None:
    if request.recipe and request.tag and request.keep:
        return Line(texts(request.tag), request.keep)
    if request.recipe or request.tag or request.keep or not request.expire_cache:
        raise UsageError(
            "to delete releases, name a recipe and give both --tag and --keep",
            remedy="For example: imagebuild prune RECIPE --tag '{recipe}-{date}' --keep 30",
        )
    return None


def _cache(request: PruneRequest) -> Reference | None:
    if not request.expire_cache:
        return None
    if not request.cache:
        raise UsageError(
            "--expire-cache needs a cache", remedy="Give --cache, or set IMAGEBUILD_CACHE."
        )
    return parse_repository(request.cache, "--cache")


def _prune(history: ReleaseLog, line: Line, services: Services, result: Pruning) -> Iterator[Row]:
    pruner = Pruner(history, line, services.host.name)
    if not pruner.plan.in_line:
        message = f"{history.recipe} has no release tagged {' or '.join(line.templates)}"
        remedy = f"`imagebuild history {history.recipe}` lists its releases."
        services.emit(Warned(Problem(message, history.repository.repository, remedy)))
    result.kept.update(pruner.plan.kept)
    yield from (("keep", short(digest), why) for digest, why in pruner.plan.kept.items())
    for each in chain(*pruner.plan.by_key) if result.dry_run else pruner.run():
        result.deleted.append(each.digest)
        if not result.dry_run:
            services.emit(Noted(f"deleted {history.repository.at(each.digest)}"))
        tags = " ".join(tag for tag in each.tags if not is_reserved(tag))
        unnamed = "a release whose tags have moved on" if each.release else "a candidate"
        yield "delete", short(each.digest), tags or unnamed


def _expire(
    cache: Reference, used: expiring.InUse, services: Services, result: Pruning
) -> Iterator[Row]:
    for digest, tags in expiring.unused(services.registry, cache, used).items():
        if not result.dry_run:
            deleting.delete(services.registry, cache.at(digest), tags)
        result.expired.extend(tags)
        yield "expire", short(digest), " ".join(tags)


prune = Command(PruneRequest, run)
