"""Two results, size by size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from imagebuild.results.measurement import Measurement

Curves = Mapping[str, Mapping[int, float]]
"""Bandwidth by message size, for each thing that was measured."""

_ROUNDING = 0.01
"""rccl-tests prints two decimals, so a smaller difference is none."""


@dataclass(frozen=True)
class Point:
    curve: str
    size: int
    a: float
    b: float | None
    judged: bool
    regressed: bool

    @property
    def change(self) -> float | None:
        """In percent."""
        return round((self.b / self.a - 1) * 100, 1) if self.a and self.b is not None else None


def curves(measurement: Measurement, name: str = "") -> Curves:
    """A size's value is the lowest that it had: bus bandwidth, or for one rank algbw."""
    values: dict[str, dict[int, list[float]]] = {}
    for number, run in enumerate(measurement.runs, 1):
        title = name or (run.collective or "").replace("_", "-") or f"run {number}"
        is_mixed = len({(row.type, row.redop) for row in run.rows}) > 1
        for row in (row for row in run.rows if row.size):
            curve = f"{title} {row.type} {row.redop or ''}".strip() if is_mixed else title
            found = (t.algbw if run.ranks == 1 else t.busbw for t in row.timings)
            values.setdefault(curve, {}).setdefault(row.size, []).extend(
                v for v in found if 0 <= v < 1e99
            )
    return {
        curve: {size: min(each) for size, each in sorted(sizes.items()) if each}
        for curve, sizes in values.items()
    }


def all_curves(measurements: Mapping[str, Measurement]) -> Curves:
    return {k: v for name, each in measurements.items() for k, v in curves(each, name).items()}


def compare(a: Curves, b: Curves, tolerance: float, min_size: int = 0) -> Iterator[Point]:
    """Each size of `a`. `tolerance` is the loss, in percent, that is no regression yet."""
    if len(a) == len(b) == 1 and any(name.startswith("run ") for name in (*a, *b)):
        b = dict(zip(a, b.values(), strict=True))  # an old log does not name its collective
    for curve, sizes in a.items():
        for size, before in sizes.items():
            after = b.get(curve, {}).get(size)
            judged = after is not None and size >= min_size
            is_slower = (after or 0) + _ROUNDING < before * (1 - tolerance / 100)
            yield Point(curve, size, before, after, judged, judged and is_slower)


def doubts(
    a: Mapping[str, Measurement], b: Mapping[str, Measurement], points: Sequence[Point]
) -> Iterator[str]:
    """Why the comparison may say less than it seems to."""
    yield from (f"A fails: {reason}" for each in a.values() for reason in each.reasons)
    ranks = [sorted({str(run.ranks) for m in side.values() for run in m.runs}) for side in (a, b)]
    if all(ranks) and ranks[0] != ranks[1]:
        yield f"A ran on {', '.join(ranks[0])} ranks, and B on {', '.join(ranks[1])}"
    if missing := sum(point.b is None for point in points):
        yield f"{missing} of A's {len(points)} sizes are not in B, and were not judged"
