"""`judge` and `compare`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.checks.rccl_tests import comparison, verdict
from imagebuild.checks.rccl_tests.reader import MAX_ROWS
from imagebuild.commands import options
from imagebuild.errors import AnswerIsNo, CheckError, ImagebuildError, Problem, UsageError
from imagebuild.events import Emit, Warned
from imagebuild.host import disk
from imagebuild.report import measurements
from imagebuild.results.measurement import Measurement


@dataclass(frozen=True)
class Judged:
    measurement: Measurement
    error: ImagebuildError | None


@dataclass(frozen=True)
class Compared:
    points: list[comparison.Point]
    failures: list[str]
    """Why B fails on its own, whatever A measured."""
    summary: str
    error: ImagebuildError | None
    """The regression, if there is one."""


def judge(log: Path, *, networks: Sequence[str] | None, min_busbw: float) -> Judged:
    """Read an rccl-tests log or result file, and say whether the run passes."""
    measured = measurements.judge(log, verdict.Requirements(min_busbw, tuple(networks or ())))
    if not measured.reasons:
        return Judged(measured, None)
    causes = " ".join(f"Likely cause: {cause}." for cause in measured.causes)
    error = CheckError("the run fails", where=log, details=measured.reasons, remedy=causes or None)
    return Judged(measured, error)


def compare(
    emit: Emit, a: Path, b: Path, *, tolerance: float, min_size: str, html: Path | None
) -> Compared:
    """Compare two results size by size. It is a regression if B is slower, or fails."""
    before, after = measurements.read_both(a, b)
    for path, result in ((a, before), (b, after)):
        if any(sum(len(run.rows) for run in each.runs) >= MAX_ROWS for each in result.values()):
            message = f"{path} has {MAX_ROWS:,} rows or more, and not all would be compared"
            raise UsageError(message, remedy="Split it.")
    old = comparison.all_curves(before)
    new = comparison.all_curves(after)
    points = list(comparison.compare(old, new, tolerance, options.size(min_size)))
    judged = sum(point.judged for point in points)
    slower = sum(point.regressed for point in points)
    failures = [reason for each in after.values() for reason in each.reasons]
    if not old or not (failures or judged):
        message = (
            f"{a} and {b} have no measurement in common" if old else f"{a} holds no measurement"
        )
        raise UsageError(
            message,
            details=[reason for each in before.values() for reason in each.reasons],
            remedy="Compare runs of one collective over the same sizes, from --min-size up.",
        )
    for doubt in dict.fromkeys(comparison.doubts(before, after, points)):
        emit(Warned(Problem(doubt)))

    summary = f"{slower} of {judged} sizes are slower by more than {tolerance:g}%"
    if failures:
        summary = f"B fails, and {summary}"
    if html:
        from imagebuild.report.html import of_comparison  # Slow to import.

        disk.write(html, of_comparison([str(a), str(b)], points, summary).encode(errors="replace"))
    error = AnswerIsNo(f"regression: {summary}", details=failures) if slower or failures else None
    return Compared(points, failures, summary, error)
