"""`verify`, `promote` and `rollback`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from imagebuild.commands import loading, options, outcome, verifying, wiring
from imagebuild.commands.loading import Loaded
from imagebuild.commands.outcome import Outcome
from imagebuild.commands.typed_options import TypedOptions
from imagebuild.events import Emit
from imagebuild.oci.reference import parse_image, parse_repository
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.tags import Destination
from imagebuild.release import published
from imagebuild.release.releaser import Releaser
from imagebuild.release.rollback import roll_back
from imagebuild.results.tier import SKIPPABLE_TIERS, TIERS
from imagebuild.tasks import ResultBuilder, TaskLog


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
        own = _with_checkout(destination, project, loaded, target, tasks, settings, sources)
        selector = _selector(own, digest, target, tasks)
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
    reinstate: bool = False,
    via_api: bool = False,
) -> Outcome:
    """Move the recipe's release tags to a candidate whose checks have passed."""
    project = loading.open_project(emit, folder)
    changes = overrides.parse(settings or (), sources or ())
    loaded = loading.load_recipes(emit, project, [recipe], overrides=changes)
    destination = wiring.destination(repository, tags, folder, if_changed=if_changed)
    allowed = options.skippable(allow_skip)
    other_repository = parse_repository(to, "--to") if to else None

    services = wiring.services(emit, evidence=evidence, sign=sign, via_api=via_api)
    variants = wiring.variants(project, loaded, services, only_one=via_api or bool(digest))
    claimed_tags: dict[str, str] = {}
    results = []
    for target, tasks in variants:
        own = _with_checkout(destination, project, loaded, target, tasks, settings, sources)
        selector = _selector(own, digest, target, tasks)
        results.append(
            verifying.promote_candidate(
                target,
                selector,
                allowed,
                other_repository,
                tasks,
                claimed_tags,
                reinstate=reinstate,
            )
        )
    return outcome.with_evidence(emit, loaded, results, services.host)


def rollback(
    emit: Emit,
    recipe: str,
    *,
    to: str | None,
    repository: str | None,
    tags: Sequence[str] | None,
    reason: str | None,
    allow_skip: Sequence[str] | None,
    sign: str | None,
    evidence: Path | None,
    folder: Path,
    via_api: bool = False,
) -> Outcome:
    """Move the recipe's tags back to an earlier release, and withdraw the one that they leave."""
    project = loading.open_project(emit, folder)
    loaded = loading.load_recipes(emit, project, [recipe])
    destination = wiring.destination(repository, tags, folder)
    allowed = options.skippable(allow_skip)

    services = wiring.services(emit, evidence=evidence, sign=sign, via_api=via_api)
    results = []
    for target, tasks in wiring.variants(project, loaded, services, only_one=True):
        own = _with_checkout(destination, project, loaded, target, tasks)
        digest = _selector(own, to, target, tasks).digest
        releaser = Releaser(target.stack, own, tasks)
        report = ResultBuilder(target.stack.name)
        with report.guarded():
            roll_back(releaser, digest, allowed, reason, report)
        results.append(report.result)
    return outcome.with_evidence(emit, loaded, results, services.host)


def _with_checkout(
    destination: Destination,
    project: Project,
    loaded: Loaded,
    target: Target,
    tasks: TaskLog,
    settings: Sequence[str] | None = None,
    sources: Sequence[str] | None = None,
) -> Destination:
    typed = TypedOptions(settings or (), sources or ())
    resolver = PinResolver(tasks.services, locked=True)
    checkouts = wiring.checkouts(project, loaded, [target], typed, resolver)
    return replace(destination, checkout=checkouts[target.stack.name])


def _selector(
    destination: Destination, typed: str | None, target: Target, tasks: TaskLog
) -> verifying.CandidateSelector:
    """Return the selector for --digest, which may also be a tag or the start of a digest."""
    if typed is None:
        return verifying.CandidateSelector(destination)
    repository = destination.repository_of(target.stack)
    digest = published.digest_of(typed, repository, tasks.services.registry)
    return verifying.CandidateSelector(destination, digest)
