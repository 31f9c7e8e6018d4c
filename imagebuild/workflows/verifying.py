"""`verify` and `promote`: the halves of a release that come after `build --candidate`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from imagebuild.core import checks, keys, manifest, tags, verdicts
from imagebuild.core.checks import Check
from imagebuild.errors import CheckError, Problem, UsageError
from imagebuild.model.event import Warned
from imagebuild.model.reference import Reference
from imagebuild.model.result import CheckResult, RecipeResult
from imagebuild.model.tier import TIERS, Tier
from imagebuild.ports import Target
from imagebuild.workflows import origins
from imagebuild.workflows.checking import Checker, Site
from imagebuild.workflows.pinning import Pinner
from imagebuild.workflows.releasing import Candidate, Releaser
from imagebuild.workflows.tasks import Report, Tasks

_TO_RUN_THEM = "Run this on a host that can run them, or choose others with --tier."


@dataclass(frozen=True)
class Choice:
    """Which candidate is meant."""

    destination: tags.Destination
    digest: str | None = None


def verify_image(
    target: Target,
    image: Reference,
    tiers: Collection[Tier],
    allowed: Collection[Tier],
    site: Site,
    tasks: Tasks,
) -> RecipeResult:
    """Checks any image. Nothing is recorded, since nothing says that it is the recipe's."""
    checker, report = Checker(target.stack, tasks, site), Report(target.stack.name)
    with report.guarded():
        report.update(image=str(image))
        listed = _in_tiers(checker, tiers, allowed)
        if not listed:
            raise UsageError(f"{target.stack.name} has no check to run", remedy="Give it one.")
        image = origins.as_published(image, tasks.ports)
        report.update(digest=image.digest)
        results = run_on(image, listed, checker)
        report.update(checks=tuple(results), notes=checker.notes(results))
        verdicts.require_sufficient(results, allowed, _TO_RUN_THEM)
    return report.result


def verify(
    target: Target,
    choice: Choice,
    tiers: Collection[Tier],
    allowed: Collection[Tier],
    site: Site,
    tasks: Tasks,
) -> RecipeResult:
    report = Report(target.stack.name)
    with report.guarded():
        releaser = Releaser(target.stack, choice.destination, tasks)
        candidate = _find(target, choice, releaser, report)
        checker = Checker(manifest.as_built(target.stack, candidate.subject.manifest), tasks, site)
        listed = _in_tiers(checker, tiers, allowed)
        tasks.ports.registry.require_push_access(releaser.repository)
        _, results = check_candidate(candidate, listed, checker, releaser, report)
        verdicts.require_sufficient(
            [each for each in results if each.tier in tiers], allowed, _TO_RUN_THEM
        )
    return report.result


def promote(
    target: Target,
    choice: Choice,
    allowed: Collection[Tier],
    to: Reference | None,
    tasks: Tasks,
    claimed_tags: dict[str, str],
) -> RecipeResult:
    listed, report = checks.of_stack(target.stack), Report(target.stack.name)
    with report.guarded():
        releaser = Releaser(target.stack, choice.destination, tasks)
        choice.destination.claim(target.stack, claimed_tags)
        candidate = _find(target, choice, releaser, report)
        report.update(checks=verdicts.results(candidate.verdict, listed))
        report.update(release=releaser.promote(candidate, listed, allowed, to))
        released = (to or candidate.image).at(candidate.image.target)
        report.update(image=str(released), repository=released.repository)
    return report.result


def check_candidate(
    candidate: Candidate,
    listed: Sequence[Check],
    checker: Checker,
    releaser: Releaser,
    report: Report,
) -> tuple[Candidate, list[CheckResult]]:
    """Runs `listed` and records it. The results are for all checks: earlier ones fill the gaps."""
    fresh = run_on(candidate.image, listed, checker)
    known = {each.title: each for each in (*report.result.checks, *fresh)}
    report.update(checks=tuple(known.values()))
    # The run that uploaded it may have been cut off before it stored the SBOM.
    is_here = any(each.result != "skip" and each.tier != "fabric" for each in fresh)
    is_sound = all(each.result != "fail" for each in fresh)  # a failure is recorded before all else
    if (
        is_sound
        and (is_here or not candidate.verdict.checks)
        and not releaser.has_sbom(candidate.image)
    ):
        _pull(candidate.image, checker)
        releaser.store_sbom(candidate, str(candidate.image))
    if any(each.result != "skip" for each in fresh):
        candidate = releaser.record(candidate, listed, fresh)
    results = [
        now if (now := known.get(held.title)) and now.result == held.result else held
        for held in verdicts.results(candidate.verdict, checker.checks)
    ]
    report.update(checks=tuple(results), notes=checker.notes(results))
    return candidate, results


def run_on(image: Reference, listed: Sequence[Check], checker: Checker) -> list[CheckResult]:
    if any(check.tier != "fabric" and not checker.why_skipped(check) for check in listed):
        _pull(image, checker)
    return checker.run(listed, str(image), in_registry=True)


def _in_tiers(checker: Checker, tiers: Collection[Tier], allowed: Collection[Tier]) -> list[Check]:
    """Give the checks of those tiers. Refuse a run that would not test what was asked."""
    name, present = checker.stack.name, {check.tier for check in checker.checks}
    listed = [check for check in checker.checks if check.tier in tiers]
    if set(tiers) != set(TIERS):  # they were named with --tier
        for tier in tiers:
            needs_hardware = tier in ("gpu", "fabric") and tier not in allowed
            if tier not in present and (needs_hardware or not listed):
                raise UsageError(
                    f"{name} has no {tier} check, so --tier {tier} would test nothing",
                    remedy=f"Its tiers are: {', '.join(sorted(present)) or 'none'}.",
                )
    if not listed:
        checker.tasks.ports.emit(Warned(Problem(f"{name} has no check, so nothing is tested")))
    return listed


def _pull(image: Reference, checker: Checker) -> None:
    engine = checker.tasks.ports.engine
    if not engine.image(str(image)):
        with checker.tasks.start("pull", str(image)) as task:
            engine.pull(image, task.output, checker.stack.base.platform)


def _find(target: Target, choice: Choice, releaser: Releaser, report: Report) -> Candidate:
    if choice.digest:
        candidate = releaser.by_digest(choice.digest)
    else:
        # Resolving a pin here could give another image than the one that was built.
        pins = Pinner(releaser.tasks.ports, locked=True).complete(target)
        key = keys.keyed_steps(target.stack, pins)[-1].key
        if (found := releaser.by_key(key)) is None:
            raise CheckError(
                f"{releaser.repository} has no candidate of {target.stack.name} as it stands",
                remedy="Run `imagebuild build --candidate`, or name an earlier one with --digest.",
            )
        candidate = found
    image = candidate.image
    report.update(key=candidate.subject.key, image=str(image))
    report.update(repository=image.repository, digest=image.digest)
    return candidate
