"""`compare` where one side or both are published images."""

from dataclasses import replace
from pathlib import Path

from imagebuild.errors import Problem, UsageError
from imagebuild.events import Emit, Warned
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.pipeline import wiring
from imagebuild.release import bandwidth, drift, published
from imagebuild.release.bandwidth import Measured
from imagebuild.report import measurements
from imagebuild.results.measurement import Comparison, Measurement


def compare(
    a: Reference | Path, b: Reference | Path, tolerance: float, min_size: int, emit: Emit
) -> Comparison:
    """Compare them check by check. Raise UsageError if none can be compared."""
    registry = wiring.services(emit).registry
    before, _ = _read(a, registry)
    after, failures = _read(b, registry)
    # A log holds one measurement, with no name, and is compared with one check.
    if "" in before:
        before, after = _as_one_check(before[""], after, emit)
    elif "" in after:
        after, before = _as_one_check(after[""], before, emit)

    found = drift.compare(before, after, tolerance, min_size)
    if failures:
        found = replace(found, regression=True, reasons=failures)
    if not (found.reasons or any(point.judged for point in found.rows)):
        raise _nothing_in_common(a, b, before, after, found)
    unlike = [
        f"{each.name} is not compared: B was {each.detail}"
        for each in found.checks
        if each.outcome == "unlike"
    ]
    return replace(found, warnings=[*unlike, *found.warnings])


def _read(side: Reference | Path, registry: Registry) -> tuple[Measured, list[str]]:
    """Return the measurements, and each failure that stands against an image."""
    if isinstance(side, Path):
        return {name: [each] for name, each in measurements.read(side).items()}, []
    image = published.require(side, registry)
    failed = (each.as_result() for each in image.verdict.checks.values() if each.result == "fail")
    return bandwidth.of_records(image.records), [f"{each.title}: {each.detail}" for each in failed]


def _as_one_check(log: list[Measurement], image: Measured, emit: Emit) -> tuple[Measured, Measured]:
    """Return both under the name of the image's check that is most like the log."""
    # An old log does not name its collective, so any check may be meant.
    same = [
        name
        for name, measured in image.items()
        if not (_collectives(log) and _collectives(measured))
        or _collectives(log) & _collectives(measured)
    ]
    if not same:
        return {"the log": log}, image
    name, *others = [each for each in same if drift.like(log[0], image[each])] or same[:1]
    if others:
        message = f"the log is compared only with the check '{name}', though it fits others too"
        emit(Warned(Problem(message, details=others)))
    return {name: log}, {name: image[name]}


def _collectives(measured: list[Measurement]) -> set[str]:
    return {run.collective for run in measured[0].runs if run.collective}


def _nothing_in_common(
    a: object, b: object, before: Measured, after: Measured, found: Comparison
) -> UsageError:
    if not (before and after):
        return UsageError(
            f"{b if before else a} has no measurement on record",
            remedy="Run `imagebuild verify` on it, on a host that can run its rccl-tests checks.",
        )
    details = [f"{each.name}: B was {each.detail}" for each in found.checks if each.outcome != "ok"]
    if any(each.outcome == "unlike" for each in found.checks):
        return UsageError(
            f"{a} and {b} were measured on unlike hardware",
            details=details,
            remedy="Run `imagebuild verify` on one of them, where the other was measured.",
        )
    return UsageError(
        f"{a} and {b} have no measurement in common",
        details=details,
        remedy="Compare runs of one collective over the same sizes, from --min-size up.",
    )
