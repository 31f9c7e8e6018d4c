"""A row as it was read. Its figures may be NaN or infinite, which the judge has to see."""

import math
from dataclasses import dataclass

from imagebuild.results.measurement import Row, Timing


@dataclass(frozen=True, slots=True)
class RawTiming:
    placement: str
    time_us: float
    algbw: float
    busbw: float
    wrong: float | None


@dataclass(frozen=True, slots=True)
class RawRow:
    size: int
    count: int | None
    type: str
    redop: str | None
    root: int | None
    timings: tuple[RawTiming, ...]

    def reported(self, run: int) -> Row:
        """Return the row for a measurement, in which JSON must be able to hold every figure."""
        results = [
            Timing(
                each.placement, *map(_finite, (each.time_us, each.algbw, each.busbw, each.wrong))
            )
            for each in self.timings
        ]
        return Row(run, self.size, self.count, self.type, self.redop, self.root, results)


def _finite(figure: float | None) -> float | None:
    return figure if figure is not None and math.isfinite(figure) else None
