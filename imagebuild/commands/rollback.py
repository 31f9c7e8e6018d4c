"""`imagebuild rollback`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from imagebuild.commands import answers, requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Option, path_or_none, text_or_none, texts
from imagebuild.pipeline import verifying, wiring
from imagebuild.pipeline.typed_options import TypedOptions
from imagebuild.release.rollback import roll_back
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.tasks import ResultBuilder


@dataclass(frozen=True)
class RollbackRequest(requests.InProject):
    """No build releases a withdrawn image again, until `promote --reinstate`.

    Examples:
      imagebuild rollback v25.11-ainic --reason 'all-reduce hangs on 16 nodes'
      imagebuild rollback v25.11-ainic --to 68fefdad25ad
    """

    recipe: requests.OneRecipe
    _: KW_ONLY
    to: Annotated[
        str | None,
        Option(
            "The release to go back to. By default, the one before the present one.", "SHA256|TAG"
        ),
    ] = None
    repository: requests.Repository = None
    tag: requests.Tags = None
    reason: Annotated[str | None, Option("Why the present release is withdrawn.", "TEXT")] = None
    allow_skip: requests.AllowSkip = None
    sign: requests.Sign = None
    evidence: requests.Evidence = None


def run(request: RollbackRequest, caller: Caller) -> Answer[RecipeResult]:
    loaded = request.load(caller, request.recipe)
    destination = wiring.destination(request.repository, texts(request.tag), request.folder)
    allowed = values.skippable(request.allow_skip)

    evidence, sign = path_or_none(request.evidence), text_or_none(request.sign)
    services = wiring.services(caller.emit, evidence=evidence, sign=sign, via_api=caller.is_program)
    results = []
    for target, selector, tasks in verifying.selectors(
        loaded, destination, request.to, TypedOptions(), services, only_one=True
    ):
        releaser = selector.releaser(tasks)
        report = ResultBuilder(target.stack.name)
        with report.guarded():
            roll_back(releaser, selector.digest, allowed, request.reason, report)
        results.append(report.result)
    return answers.with_evidence(loaded, results, services)


rollback = Command(RollbackRequest, run)
