"""`verify`, `promote` and `sbom`."""

from collections.abc import Sequence
from pathlib import Path

from imagebuild.commands import loading, options, outcome, verifying, wiring
from imagebuild.commands.outcome import Outcome
from imagebuild.events import Emit
from imagebuild.oci.reference import parse_image, parse_repository
from imagebuild.recipe.loading import overrides
from imagebuild.release.releaser import stored_sbom
from imagebuild.results.tier import SKIPPABLE_TIERS, TIERS


def verify(
    emit: Emit,
    recipe: str,
    *,
    digest: str | None,
    image: str | None,
    tier: Sequence[str] | None,
    repository: str | None,
    allow_skip: Sequence[str] | None,
    launcher: str | None,
    privileged: bool,
    settings: Sequence[str] | None,
    sources: Sequence[str] | None,
    network: str | None,
    evidence: Path | None,
    folder: Path,
    via_api: bool = False,
) -> Outcome:
    """Run the recipe's checks on its candidate and store the verdict, or run them on `image`."""
    options.at_most_one(digest=digest, image=image)
    project = loading.open_project(emit, folder)
    check_options = wiring.check_options(launcher, privileged=privileged)
    changes = overrides.parse(settings or (), sources or ())
    loaded = loading.load_recipes(emit, project, [recipe], overrides=changes)
    destination = wiring.destination(repository, None, folder)
    selector = verifying.CandidateSelector(destination, options.digest(digest))
    tiers = options.tiers(tier, "--tier") or TIERS
    allowed = options.skippable(allow_skip)
    if image and not tier:
        # Nothing is published, so a skip is an error only in a tier that --tier asked for.
        allowed = SKIPPABLE_TIERS
    reference = parse_image(image, "--image") if image else None

    services = wiring.services(emit, network=network, evidence=evidence, via_api=via_api)
    only_one = via_api or bool(digest or image)
    results = []
    for target, tasks in wiring.variants(project, loaded, services, only_one=only_one):
        if reference:
            result = verifying.verify_image(target, reference, tiers, allowed, check_options, tasks)
        else:
            result = verifying.verify_candidate(
                target, selector, tiers, allowed, check_options, tasks
            )
        results.append(result)
    return outcome.with_evidence(emit, loaded, results, services.host)


def promote(
    emit: Emit,
    recipe: str,
    *,
    digest: str | None,
    repository: str | None,
    to: str | None,
    tags: Sequence[str] | None,
    if_changed: bool,
    allow_skip: Sequence[str] | None,
    sign: str | None,
    settings: Sequence[str] | None,
    sources: Sequence[str] | None,
    evidence: Path | None,
    folder: Path,
    via_api: bool = False,
) -> Outcome:
    """Move the recipe's release tags to a candidate whose checks have passed."""
    project = loading.open_project(emit, folder)
    changes = overrides.parse(settings or (), sources or ())
    loaded = loading.load_recipes(emit, project, [recipe], overrides=changes)
    destination = wiring.destination(repository, tags, folder, if_changed=if_changed)
    selector = verifying.CandidateSelector(destination, options.digest(digest))
    allowed = options.skippable(allow_skip)
    other_repository = parse_repository(to, "--to") if to else None

    services = wiring.services(emit, evidence=evidence, sign=sign, via_api=via_api)
    variants = wiring.variants(project, loaded, services, only_one=via_api or bool(digest))
    claimed_tags: dict[str, str] = {}
    results = [
        verifying.promote_candidate(
            target, selector, allowed, other_repository, tasks, claimed_tags
        )
        for target, tasks in variants
    ]
    return outcome.with_evidence(emit, loaded, results, services.host)


def sbom(emit: Emit, image: str) -> str:
    """Return the bill of materials that is stored beside a published image."""
    return stored_sbom(parse_image(image, None), wiring.services(emit).registry).decode()
