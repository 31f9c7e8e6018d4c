"""`imagebuild history`."""

from dataclasses import KW_ONLY, dataclass

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.pipeline import wiring
from imagebuild.release.history import ReleaseLog
from imagebuild.report import records
from imagebuild.results.published import History
from imagebuild.text.table import table


@dataclass(frozen=True)
class HistoryRequest(requests.InProject):
    """
    Example:
      imagebuild history v25.11-ainic --repository registry.example.org/ml/primus
    """

    recipe: requests.OneRecipe
    _: KW_ONLY
    repository: requests.Repository = None


def run(request: HistoryRequest, caller: Caller) -> Answer[History]:
    stack = request.load(caller, request.recipe).only_stack()
    where = wiring.destination(request.repository, None, request.folder).repository_of(stack)
    log = ReleaseLog(wiring.services(caller.emit).registry, where, stack.name)
    found = records.history(stack.name, where, list(log.releases()), log.withdrawals())
    none = f"{found.name} has no release in {found.repository}"
    return Answer(found, table(records.history_rows(found)) or [none])


history = Command(HistoryRequest, run)
