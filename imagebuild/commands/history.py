"""`imagebuild history`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Option, StrPath, Texts, texts
from imagebuild.errors import Problem
from imagebuild.events import Warned
from imagebuild.host import disk
from imagebuild.pipeline import release_logs, wiring
from imagebuild.release import searching, timeline
from imagebuild.report import records
from imagebuild.results.published import History
from imagebuild.text.table import table


@dataclass(frozen=True)
class HistoryRequest(requests.InProject):
    """With --repository, it needs no checkout of the recipes.

    Examples:
      imagebuild history v25.11-ainic --repository registry.example.org/ml/primus
      imagebuild history v25.11-ainic --tag '{recipe}-nightly' --last 30 --html nightly.html
      imagebuild history --all --contains 'ucx<1.18'
    """

    recipe: requests.Recipes = None
    _: KW_ONLY
    all: Annotated[
        bool, Option("Every recipe that has a release in the repository, or in the project's.")
    ] = False
    repository: requests.Repository = None
    tag: Annotated[
        Texts, Option("Only releases with a tag like this template. * is any text.", "TAG")
    ] = None
    last: Annotated[int | None, Option("Only the newest N releases of each recipe.", "N", 1)] = None
    contains: Annotated[
        Texts,
        Option("Only those with this component or package, such as 'ucx<1.18'.", "NAME[<VERSION]"),
    ] = None
    html: Annotated[
        StrPath | None, Option("Also write an HTML page that plots their bandwidth.", "FILE")
    ] = None


def run(request: HistoryRequest, caller: Caller) -> Answer[History]:
    queries = [searching.Query.parse(each) for each in texts(request.contains)]
    registry = wiring.services(caller.emit).registry
    project = request.open_project(caller)
    logs = release_logs.find(
        registry, project, texts(request.recipe), request.all, request.repository
    )
    with_packages = bool(queries or request.html)
    read = timeline.merged(
        timeline.read(log, texts(request.tag), request.last, with_packages=with_packages)
        for log in logs
    )
    chosen = searching.search(read, queries)
    for warning in chosen.warnings:
        caller.emit(Warned(Problem(warning)))
    if request.html:
        from imagebuild.report.html import of_history  # It is slow to import.

        page = of_history([release for release, _ in chosen.matching])
        disk.write(Path(request.html), page.encode(errors="replace"))

    names = list(dict.fromkeys(log.recipe for log in logs))
    places = list(dict.fromkeys(log.repository.repository for log in logs))
    found = History(
        _only(names),
        _only(places),
        [records.listed(release, matches) for release, matches in chosen.matching],
        [records.listed(release, doubts=doubts) for release, doubts in chosen.undecided],
    )
    if read:
        none = f"none of {len(read)} releases contains {' or '.join(texts(request.contains))}"
    else:
        tagged = f" tagged {' or '.join(texts(request.tag))}" if request.tag else ""
        none = f"{' or '.join(names)} has no release{tagged} in {' or '.join(places)}"
    return Answer(found, table(records.history_rows(found)) or [none])


def _only(values: Sequence[str]) -> str | None:
    return values[0] if len(values) == 1 else None


history = Command(HistoryRequest, run)
