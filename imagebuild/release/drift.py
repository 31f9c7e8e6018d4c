"""Comparing what two images measured, check by check, and only on like hardware."""

from collections.abc import Iterator, Sequence

from imagebuild.checks.rccl_tests import comparison
from imagebuild.checks.rccl_tests.hardware import Hardware
from imagebuild.release.bandwidth import Measured
from imagebuild.results.measurement import ComparedCheck, Comparison, Measurement, Point
from imagebuild.text.units import size_text


def compare(a: Measured, b: Measured, tolerance: float, min_size: int = 0) -> Comparison:
    """Compare each check of `a` with `b`. It is a regression if any is slower or missing.

    A check that they measured only on unlike hardware is not compared. The caller must say so.
    """
    checks = []
    rows: list[Point] = []
    warnings: list[str] = []
    for name, before in a.items():
        after = b.get(name, [])
        pairs = [(old, new) for old in before if (new := like(old, after))]
        points: list[Point] = []
        for old, new in pairs:
            title = f"{name} on {Hardware.of(old)}" if len(pairs) > 1 else name
            curves = comparison.curves(old, title), comparison.curves(new, title)
            points += comparison.compare(*curves, tolerance, min_size)
        if pairs:
            checks.append(_judged(name, [each for each in points if each.size >= min_size]))
            warnings += _doubts(name, before, after)
        elif after:
            places = f"measured on {_hardware(after)}, against {_hardware(before)}"
            checks.append(ComparedCheck(name, "unlike", places))
        else:
            checks.append(ComparedCheck(name, "missing", "not measured"))
        rows += points
    reasons = [reason for each in b.values() for reason in each[0].reasons]
    is_worse = any(each.outcome in ("slower", "missing") for each in checks)
    return Comparison(is_worse or bool(reasons), tolerance, reasons, rows, checks, warnings)


def like(measurement: Measurement, others: Sequence[Measurement]) -> Measurement | None:
    """Return the first of `others` from like hardware. One known to have the same GPUs wins."""
    own = Hardware.of(measurement)
    alike = [each for each in others if own.is_like(Hardware.of(each))]
    return max(alike, key=lambda each: own.has_same_gpus(Hardware.of(each)), default=None)


def _judged(name: str, points: Sequence[Point]) -> ComparedCheck:
    if slower := [each for each in points if each.regressed]:
        worst = min(slower, key=lambda each: each.change or 0)
        figures = (
            f"{worst.change:+.1f}% at {size_text(worst.size)}, {worst.a:g} to {worst.b:g} GB/s"
        )
        return ComparedCheck(
            name, "slower", f"{len(slower)} of {len(points)} sizes are slower; at worst {figures}"
        )
    if absent := [each for each in points if each.b is None]:
        detail = f"{len(absent)} of {len(points)} sizes were not measured"
        return ComparedCheck(name, "missing", f"{detail}, such as {size_text(absent[-1].size)}")
    return ComparedCheck(name, "ok", f"none of {len(points)} sizes is slower")


def _doubts(
    name: str, before: Sequence[Measurement], after: Sequence[Measurement]
) -> Iterator[str]:
    for old in before:
        new = like(old, after)
        if new is None:
            yield f"{name}: only the earlier image was measured on {Hardware.of(old)}"
        elif not Hardware.of(old).has_same_gpus(Hardware.of(new)):
            yield f"{name}: the records do not show that both were measured on one kind of GPU"
        for reason in old.reasons:
            yield f"{name}: the earlier image fails: {reason}"


def _hardware(measurements: Sequence[Measurement]) -> str:
    return " and on ".join(str(Hardware.of(each)) for each in measurements)
