"""`imagebuild promote`."""

from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated

from imagebuild.commands import answers, requests, values
from imagebuild.commands.baselines import WithBaseline
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Option, StrPath, path_or_none, text_or_none, texts
from imagebuild.errors import UsageError
from imagebuild.oci.archive import Archive
from imagebuild.oci.reference import parse_repository
from imagebuild.pipeline import verifying, wiring
from imagebuild.pipeline.typed_options import TypedOptions
from imagebuild.results.recipe_result import RecipeResult


@dataclass(frozen=True)
class PromoteRequest(WithBaseline, requests.WithSources):
    """
    Examples:
      imagebuild promote v25.11-ainic --digest "$DIGEST"
      imagebuild promote v25.11-ainic --digest "$DIGEST" --to registry.example.org/prod/primus
      imagebuild promote v25.11-ainic --digest "$DIGEST" --tag nightly --baseline stable
      imagebuild promote v25.11-ainic --from primus.tar --repository registry.site.example/primus
    """

    recipe: requests.OneRecipe
    _: KW_ONLY
    digest: requests.Digest = None
    repository: requests.Repository = None
    to: Annotated[str | None, Option("Release into another repository.", "REPO")] = None
    from_: Annotated[
        StrPath | None, Option("Release the image in an archive of `export --format oci`.", "FILE")
    ] = None
    tag: requests.Tags = None
    if_changed: Annotated[
        bool, Option("Add no {date} tag if the latest such tag is on this image already.")
    ] = False
    reinstate: Annotated[
        bool, Option("Release the image although a rollback has withdrawn it.")
    ] = False
    allow_skip: requests.AllowSkip = None
    sign: requests.Sign = None
    evidence: requests.Evidence = None


def run(request: PromoteRequest, caller: Caller) -> Answer[RecipeResult]:
    if request.from_ and request.to:
        raise UsageError(
            "--from and --to cannot be used together",
            remedy="Give --repository for the repository that an archive is released into.",
        )
    loaded = request.load(caller, request.recipe)
    destination = wiring.destination(
        request.repository, texts(request.tag), request.folder, if_changed=request.if_changed
    )
    allowed = values.skippable(request.allow_skip)
    to = parse_repository(request.to, "--to") if request.to else None

    evidence, sign = path_or_none(request.evidence), text_or_none(request.sign)
    services = wiring.services(caller.emit, evidence=evidence, sign=sign, via_api=caller.is_program)
    typed = TypedOptions(texts(request.set), texts(request.source))
    baseline = request.read_baseline(services)
    archive = None if request.from_ is None else Archive(Path(request.from_).expanduser())
    digest = archive.digest_as_expected(request.digest) if archive else request.digest
    claimed_tags: dict[str, str] = {}
    results = [
        verifying.promote_candidate(
            target,
            replace(selector, archive=archive),
            allowed,
            to,
            tasks,
            claimed_tags,
            baseline=baseline,
            reinstate=request.reinstate,
        )
        for target, selector, tasks in verifying.selectors(
            loaded, destination, digest, typed, services, only_one=caller.is_program
        )
    ]
    return answers.with_evidence(loaded, results, services)


promote = Command(PromoteRequest, run)
