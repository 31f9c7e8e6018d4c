"""`imagebuild verify`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from imagebuild.commands import answers, requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Option, Texts, path_or_none, text_or_none, texts
from imagebuild.oci.reference import parse_image
from imagebuild.pipeline import verifying, wiring
from imagebuild.pipeline.typed_options import TypedOptions
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.results.tier import SKIPPABLE_TIERS, TIERS


@dataclass(frozen=True)
class VerifyRequest(requests.WithSources):
    """
    Examples:
      imagebuild verify v25.11-ainic --digest "$DIGEST"
      imagebuild verify mine --digest "$DIGEST" --tier fabric --launcher slurm
      imagebuild verify v26.5-ainic --image registry.example.org/ml/primus:rc1
    """

    recipe: requests.OneRecipe
    _: KW_ONLY
    digest: requests.Digest = None
    image: Annotated[
        str | None, Option("Check this image instead of a candidate, and record nothing.", "REF")
    ] = None
    tier: Annotated[Texts, Option("Run only these tiers.", "TIER")] = None
    repository: requests.Repository = None
    allow_skip: requests.AllowSkip = None
    launcher: requests.Launcher = None
    privileged: requests.Privileged = False
    network: requests.Network = None
    evidence: requests.Evidence = None


def run(request: VerifyRequest, caller: Caller) -> Answer[RecipeResult]:
    values.at_most_one(digest=request.digest, image=request.image)
    options = wiring.check_options(text_or_none(request.launcher), request.privileged)
    loaded = request.load(caller, request.recipe)
    tiers = values.tiers(request.tier, "--tier") or TIERS
    allowed = values.skippable(request.allow_skip)
    if request.image and not request.tier:
        # Nothing is published, so a skip is an error only in a tier that --tier asked for.
        allowed = SKIPPABLE_TIERS
    image = parse_image(request.image, "--image") if request.image else None

    evidence = path_or_none(request.evidence)
    services = wiring.services(
        caller.emit, network=request.network, evidence=evidence, via_api=caller.is_program
    )
    destination = wiring.destination(request.repository, None, request.folder)
    typed = TypedOptions(texts(request.set), texts(request.source))
    only_one = caller.is_program or bool(image)
    results = [
        verifying.verify_image(target, image, tiers, allowed, options, tasks)
        if image
        else verifying.verify_candidate(target, selector, tiers, allowed, options, tasks)
        for target, selector, tasks in verifying.selectors(
            loaded, destination, request.digest, typed, services, only_one=only_one
        )
    ]
    return answers.with_evidence(loaded, results, services)


verify = Command(VerifyRequest, run)
