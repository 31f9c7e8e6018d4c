"""Verify or promote one image: the steps of a release after `build --candidate`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from imagebuild.checks import definitions
from imagebuild.checks.checker import Checker, CheckOptions
from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError, Problem, UsageError
from imagebuild.events import Warned
from imagebuild.oci.archive import Archive
from imagebuild.oci.reference import Reference
from imagebuild.pins import origins
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.pipeline import wiring
from imagebuild.pipeline.loading import Loaded
from imagebuild.pipeline.typed_options import TypedOptions
from imagebuild.recipe import tags
from imagebuild.release import published, verdicts
from imagebuild.release.baseline import Baseline
from imagebuild.release.candidate_checks import check_candidate, run_on
from imagebuild.release.checkout import Checkout
from imagebuild.release.published import Candidate
from imagebuild.release.releaser import Releaser
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.results.tier import SKIPPABLE_TIERS, TIERS, Tier
from imagebuild.services import Services
from imagebuild.steps import keys, manifest
from imagebuild.tasks import ResultBuilder, TaskLog

_TO_RUN_THEM = "Run this on a host that can run them, or choose others with --tier."


@dataclass(frozen=True)
class CandidateSelector:
    """Selects a candidate by its digest or, without one, by the recipe's current key."""

    destination: tags.Destination
    checkout: Checkout
    digest: str | None = None
    archive: Archive | None = None

    def releaser(self, tasks: TaskLog, baseline: Baseline | None = None) -> Releaser:
        stack = self.checkout.target.stack
        return Releaser(stack, self.destination, tasks, self.checkout, baseline, self.archive)


def selectors(
    loaded: Loaded,
    destination: tags.Destination,
    digest: str | None,
    typed: TypedOptions,
    services: Services,
    *,
    only_one: bool,
) -> Iterator[tuple[Target, CandidateSelector, TaskLog]]:
    """Yield each variant with its selector. `digest` may also be a tag or the start of a digest."""
    resolver = PinResolver(services, locked=True)
    for target, tasks in wiring.variants(loaded, services, only_one=only_one or bool(digest)):
        [checkout] = wiring.checkouts(loaded, [target], typed, resolver).values()
        selector = CandidateSelector(destination, checkout)
        if digest is not None:
            repository = destination.repository_of(target.stack)
            full = published.digest_of(digest, repository, services.registry)
            selector = replace(selector, digest=full)
        yield target, selector, tasks


def verify_image(
    target: Target,
    image: Reference,
    tiers: Collection[Tier],
    allowed: Collection[Tier],
    check_options: CheckOptions,
    tasks: TaskLog,
) -> RecipeResult:
    """Run the checks on any image. Record nothing, since it may not be the recipe's image."""
    checker = Checker(target.stack, tasks, check_options)
    report = ResultBuilder(target.stack.name)
    with report.guarded():
        report.update(image=str(image))
        listed = _in_tiers(checker, tiers, allowed)
        if not listed:
            raise UsageError(
                f"{target.stack.name} has no check to run", remedy="Add `checks` to the recipe."
            )
        image = origins.as_published(image, tasks.services)
        report.update(digest=image.digest)
        results = run_on(image, listed, checker)
        report.update(checks=tuple(results), notes=checker.notes(results))
        verdicts.require_sufficient(results, allowed, _TO_RUN_THEM)
    return report.result


def verify_candidate(
    target: Target,
    selector: CandidateSelector,
    tiers: Collection[Tier],
    allowed: Collection[Tier],
    check_options: CheckOptions,
    tasks: TaskLog,
) -> RecipeResult:
    """Run the checks of those tiers on the candidate, and store their results beside it."""
    report = ResultBuilder(target.stack.name)
    with report.guarded():
        releaser = selector.releaser(tasks)
        candidate = _find(target, selector, releaser, report)
        checker = Checker(
            manifest.as_built(target.stack, candidate.subject.manifest), tasks, check_options
        )
        listed = _in_tiers(checker, tiers, allowed)
        tasks.services.registry.require_push_access(releaser.repository)
        _, results = check_candidate(candidate, listed, checker, releaser, report)
        verdicts.require_sufficient(
            [each for each in results if each.tier in tiers], allowed, _TO_RUN_THEM
        )
    return report.result


def promote_candidate(
    target: Target,
    selector: CandidateSelector,
    allowed: Collection[Tier],
    to: Reference | None,
    tasks: TaskLog,
    claimed_tags: dict[str, str],
    *,
    baseline: Baseline | None = None,
    reinstate: bool = False,
) -> RecipeResult:
    """Move the release tags to the candidate, in its own repository or in `to`."""
    listed = definitions.of_stack(target.stack)
    report = ResultBuilder(target.stack.name)
    with report.guarded():
        releaser = selector.releaser(tasks, baseline)
        selector.destination.claim(target.stack, claimed_tags)
        candidate = _find(target, selector, releaser, report)
        if archive := selector.archive:
            archive.require_base_in(tasks.services.registry, releaser.repository)
            with tasks.start("read", str(archive.path)) as task:
                archive.verify(task.say)
        report.update(checks=verdicts.results(candidate.verdict, listed))
        report.released(releaser.promote(candidate, listed, allowed, to, reinstate=reinstate))
        if to and not report.result.newer_commit:
            report.update(image=str(to.at(candidate.image.target)), repository=to.repository)
    return report.result


def _in_tiers(checker: Checker, tiers: Collection[Tier], allowed: Collection[Tier]) -> list[Check]:
    """Return the checks of those tiers. Refuse a run that would not test what was asked."""
    name = checker.stack.name
    present = {check.tier for check in checker.checks}
    listed = [check for check in checker.checks if check.tier in tiers]
    if set(tiers) != set(TIERS):  # They were named with --tier.
        for tier in tiers:
            needs_hardware = tier in SKIPPABLE_TIERS and tier not in allowed
            if tier not in present and (needs_hardware or not listed):
                raise UsageError(
                    f"{name} has no {tier} check, so --tier {tier} would test nothing",
                    remedy=f"Its tiers are: {', '.join(sorted(present)) or 'none'}.",
                )
    if not listed:
        checker.tasks.services.emit(Warned(Problem(f"{name} has no check, so nothing is tested")))
    return listed


def _find(
    target: Target, selector: CandidateSelector, releaser: Releaser, report: ResultBuilder
) -> Candidate:
    """Return the selected candidate, and put its key and digest in the report."""
    if selector.digest:
        candidate = releaser.by_digest(selector.digest)
    else:
        # Resolving a pin here could give another image than the one that was built.
        pins = PinResolver(releaser.tasks.services, locked=True).complete(target)
        key = keys.keyed_steps(target.stack, pins)[-1].key
        if (found := releaser.by_key(key)) is None:
            raise CheckError(
                f"no candidate in {releaser.repository} matches the current recipe and lock "
                f"of {target.stack.name}",
                remedy="Run `imagebuild build --candidate`, or name an earlier one with --digest.",
            )
        candidate = found
    image = candidate.image
    report.update(key=candidate.subject.key, image=str(image))
    report.update(repository=image.repository, digest=image.digest)
    return candidate
