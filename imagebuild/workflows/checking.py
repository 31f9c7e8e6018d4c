"""Running a stack's checks in an image."""

from collections.abc import Collection, Iterable, Sequence

from imagebuild.core import checks
from imagebuild.core.checks import Check
from imagebuild.errors import CheckError, Problem
from imagebuild.model.event import Ended, Warned
from imagebuild.model.recipe import Tier
from imagebuild.model.result import CheckResult
from imagebuild.workflows.tasks import Tasks, threads

_AT_ONCE = 4


def run(listed: Sequence[Check], image: str, tasks: Tasks) -> tuple[CheckResult, ...]:
    with threads(tasks.ports.engine, _AT_ONCE) as pool:
        return tuple(pool.map(lambda check: _run(check, image, tasks), listed))


def why_skipped(check: Check) -> str | None:
    return "no AMD GPU on this host" if check.tier in ("gpu", "fabric") else None


def require_passed(results: Iterable[CheckResult]) -> None:
    problems = []
    for result in results:
        if result.result == "fail":
            why, *lines = result.detail.split("\n")
            message = f"check '{result.title}' failed: {why}"
            problems.append(Problem(message, str(result.log), details=tuple(lines)))
    if problems:
        raise CheckError.of(problems)


def require_runnable(listed: Iterable[Check], allowed: Collection[Tier]) -> None:
    for check in listed:
        if (why := why_skipped(check)) and check.tier not in allowed:
            raise CheckError(f"'{check.title}' would be skipped: {why}")


def _run(check: Check, image: str, tasks: Tasks) -> CheckResult:
    if why := why_skipped(check):
        skipped = CheckResult(check.name, check.tier, "skip", why, check.component)
        tasks.ports.emit(Ended(tasks.name_of(check.title), skipped))
        return skipped
    with tasks.start(check.title, log=f"check {check.title}") as task:
        ended = tasks.ports.engine.run(image, check.job, task.output)
        finding = checks.judge(check, ended, task.lines)
        for warning in finding.warnings:
            tasks.ports.emit(Warned(Problem(warning, check.title)))
        result = task.result = CheckResult(
            check.name,
            check.tier,
            "pass" if finding.passed else "fail",
            finding.detail,
            check.component,
            task.seconds,
            task.log,
        )
    return result
