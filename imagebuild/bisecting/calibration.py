"""Testing the two ends, to find the checks that tell them apart."""

from collections.abc import Sequence

from imagebuild.bisecting.bench import Bench
from imagebuild.bisecting.criteria import Criterion
from imagebuild.bisecting.ends import End
from imagebuild.checks import definitions
from imagebuild.errors import AnswerIsNo, CheckError, ImagebuildError, Problem
from imagebuild.results.bisection import Bisection, Culprit, Rating, Trial

_TO_RUN = "Run this on a host that can run it."


def calibrate(
    good: End, bad: End, wanted: Sequence[Criterion], bench: Bench, findings: Bisection
) -> list[Criterion]:
    """Return those of `wanted` that BAD fails and GOOD passes, or raise an error that says why not.

    If only the definition of a check differs, add it to the findings and return nothing.
    """

    def run(end: End, test: Sequence[Criterion]) -> Trial:
        return bench.run(end.name, end.stack, end.pins, test, is_end=True, published=end.published)

    on_bad = run(bad, wanted)
    failing = _having("bad", wanted, on_bad)
    if not failing:
        raise _bad_passes(on_bad)
    findings.notes += _lines("skip", on_bad, "is left out")
    on_good = run(good, failing)
    if telling := _having("good", failing, on_good):
        findings.notes += _lines("bad", on_good, f"is left out, as {good.name} fails it too")
        findings.notes += _lines("skip", on_good, f"is left out, as {good.name} cannot be tested")
        return telling

    # GOOD fails BAD's checks. It may have its own versions of them, which it passes.
    own = {check.title: check for check in definitions.of_stack(good.stack)}
    earlier = [Criterion(good.stack, each.title) for each in failing if each.title in own]
    passing = _having("good", earlier, run(good, earlier)) if earlier else []
    if not passing:
        raise _good_fails(on_good, is_new=not earlier)
    if telling := _having("bad", passing, run(bad, passing)):
        findings.notes.append(f"the ends define the checks differently; {good.name}'s are used")
        return telling
    check = own[passing[0].title]
    changed = next(each for each in definitions.of_stack(bad.stack) if each.title == check.title)
    findings.checks = [check.title]
    field = f"checks.{check.name}"
    culprit = Culprit(check.component or "recipe", field, check.hash, changed.hash)
    findings.blame([*findings.guilty, culprit])
    findings.notes.append(
        f"the check has changed, not the image: {good.name} fails it as {bad.name} defines it, "
        f"and {bad.name} does not fail it as {good.name} defines it"
    )
    return []


def require_runnable(wanted: Sequence[Criterion], bad: End, bench: Bench, *, named: bool) -> None:
    """Raise CheckError if this host must skip every check, or one that the user has `named`."""
    problems = []
    for check in filter(None, (each.for_stack(bad.stack) for each in wanted)):
        if why := bench.why_skipped(check, bad.stack):
            problems.append(Problem(f"this host must skip '{check.title}': {why}", remedy=_TO_RUN))
    if problems and (named or len(problems) == len(wanted)):
        raise CheckError.of(problems)


def _having(verdict: Rating, test: Sequence[Criterion], trial: Trial) -> list[Criterion]:
    return [each for each in test if trial.readings[each.title].verdict == verdict]


def _lines(verdict: Rating, trial: Trial, says: str) -> list[str]:
    readings = trial.readings.items()
    return [
        f"'{title}' {says}: {each.detail}" for title, each in readings if each.verdict == verdict
    ]


def _bad_passes(trial: Trial) -> ImagebuildError:
    passes = _lines("good", trial, "passes")
    if untested := _lines("skip", trial, "has no result"):
        return CheckError(
            f"{trial.name} fails no check that has a result here",
            details=[*untested, *passes],
            remedy="Run this on a host that can run them. If one breaks, leave out --min-busbw.",
        )
    return AnswerIsNo(
        f"{trial.name} passes the test, so there is nothing to find",
        details=passes,
        remedy="Name GOOD first, and then BAD. For bandwidth, set --min-busbw between theirs.",
    )


def _good_fails(trial: Trial, *, is_new: bool) -> ImagebuildError:
    details = [*_lines("bad", trial, "fails"), *_lines("skip", trial, "has no result")]
    if trial.result == "skip":
        return CheckError(f"{trial.name} cannot be tested", details=details, remedy=_TO_RUN)
    remedy = "Choose an earlier GOOD. If it has passed before, look for a change in this host."
    if is_new:
        remedy = "Only BAD has that check. Choose a GOOD whose image passes it."
    message = f"{trial.name} fails the test too, so no change since then is to blame"
    return CheckError(message, details=details, remedy=remedy)
