"""Comparing the bandwidth of two results, size by size."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from imagebuild.checks.rccl_tests.hardware import Hardware
from imagebuild.results.measurement import Measurement, Point

Curves = Mapping[str, Mapping[int, float]]
"""Bandwidth by message size, for each thing that was measured."""

_ROUNDING = 0.01
"""rccl-tests prints two decimals, so a smaller difference is ignored."""


def curves(measurement: Measurement, name: str = "") -> Curves:
    """Return the lowest bandwidth seen at each size: busbw, or algbw for a run with one rank."""
    lowest: dict[str, dict[int, float]] = {}
    for number, (run, rows) in enumerate(measurement.by_run(), 1):
        title = name or (run.collective or "").replace("_", "-") or f"run {number}"
        is_mixed = len({(row.type, row.redop) for row in rows}) > 1
        for row in rows:
            if not row.size:
                continue
            curve = f"{title} {row.type} {row.redop or ''}".strip() if is_mixed else title
            by_size = lowest.setdefault(curve, {})
            for timing in row.results:
                bandwidth = timing.algbw if run.ranks == 1 else timing.busbw
                if bandwidth is not None and 0 <= bandwidth < 1e99:
                    by_size[row.size] = min(by_size.get(row.size, bandwidth), bandwidth)
    return {curve: dict(sorted(by_size.items())) for curve, by_size in lowest.items()}


def all_curves(measurements: Mapping[str, Measurement]) -> Curves:
    """Return the curves of several measurements, each under its measurement's name."""
    merged: dict[str, Mapping[int, float]] = {}
    for name, measurement in measurements.items():
        merged.update(curves(measurement, name))
    return merged


def compare(a: Curves, b: Curves, tolerance: float, min_size: int = 0) -> Iterator[Point]:
    """Yield a point for each size of `a`. A loss of over `tolerance` percent is a regression."""
    if len(a) == len(b) == 1 and any(name.startswith("run ") for name in (*a, *b)):
        b = dict(zip(a, b.values(), strict=True))  # an old log does not name its collective
    for curve, sizes in a.items():
        for size, before in sizes.items():
            after = b.get(curve, {}).get(size)
            judged = after is not None and size >= min_size
            is_slower = (after or 0) + _ROUNDING < before * (1 - tolerance / 100)
            change = round((after / before - 1) * 100, 1) if before and after is not None else None
            yield Point(curve, size, before, after, judged, judged and is_slower, change)


def doubts(
    a: Mapping[str, Measurement], b: Mapping[str, Measurement], points: Sequence[Point]
) -> Iterator[str]:
    """Yield warnings about what makes the comparison less reliable than it looks."""
    for measurement in a.values():
        for reason in measurement.reasons:
            yield f"A fails: {reason}"
    for (name, before), (other_name, after) in product(a.items(), b.items()):
        old, new = Hardware.of(before), Hardware.of(after)
        is_pair = name == other_name or "" in (name, other_name)  # A log has no name.
        if is_pair and not old.is_like(new):
            yield f"the hardware differs: A ran on {old}, and B on {new}"
    if missing := sum(point.b is None for point in points):
        yield f"{missing} of A's {len(points)} sizes are not in B, and were not judged"
