"""Running the checks that a candidate still lacks, and recording their results."""

from collections.abc import Sequence

from imagebuild.checks.checker import Checker
from imagebuild.checks.definitions import Check
from imagebuild.oci.reference import Reference
from imagebuild.release import verdicts
from imagebuild.release.releaser import Candidate, Releaser
from imagebuild.results.recipe_result import CheckResult
from imagebuild.tasks import ResultBuilder


def check_candidate(
    candidate: Candidate,
    listed: Sequence[Check],
    checker: Checker,
    releaser: Releaser,
    report: ResultBuilder,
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


def _pull(image: Reference, checker: Checker) -> None:
    engine = checker.tasks.services.engine
    if not engine.image(str(image)):
        with checker.tasks.start("pull", str(image)) as task:
            engine.pull(image, task.output, checker.stack.base.platform)
