"""One run of one collective, judged as its lines arrive."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from imagebuild.checks.rccl_tests.ranks import Roll
from imagebuild.checks.rccl_tests.table import Columns
from imagebuild.results.measurement import RcclRun, Row, Timing

PARAMETERS = re.compile(
    r"#\s*nThreads?:?\s+(?P<threads>\d{1,9})\s+nGpus:?\s+(?P<gpus>\d{1,9})\b.*?"
    r"minBytes:?\s+(?P<min>\d{1,19})\s+maxBytes:?\s+(?P<max>\d{1,19})\s+"
    r"step:?\s+(?P<step>\d{1,19})\((?P<by>factor|bytes)\).*?validation:?\s+(?P<validation>\d{1,9})"
)
_VALIDATED_IN_PLACE = ("all_reduce", "all_gather", "broadcast", "reduce", "reduce_scatter")
_FLOAT_ERROR_PER_RANK = 1e-5
_LARGE = 1 << 20
"""From this size up, no working link rounds to 0.00 GB/s."""


@dataclass
class Reading:
    collective: str | None = None
    parameters: Mapping[str, str] | None = None
    """Under the names of the groups in PARAMETERS."""
    reduced_max: int | None = None
    ranks: int = 0
    hosts: set[str] = field(default_factory=set)
    columns: Columns | None = None
    out_of_bounds: tuple[int, str] | None = None
    average: tuple[float, str] | None = None
    rows: list[Row] = field(default_factory=list)
    broken_rows: int = 0
    roll: Roll = field(default_factory=Roll, kw_only=True)
    notes: list[str] = field(default_factory=list, kw_only=True)

    _count: int = 0
    _last: Row | None = None
    _peak_algbw: float = 0.0
    _peak_busbw: float = 0.0
    _faults: dict[str, tuple[Row, int]] = field(default_factory=dict)
    """For each kind of fault, its first row and the number of rows."""

    @property
    def has_begun(self) -> bool:
        return bool(self.collective or self.parameters or self.columns or self.out_of_bounds)

    @property
    def per_process(self) -> int:
        """Return the number of ranks in each process."""
        given = self.parameters
        return max(1, int(given["threads"]) * int(given["gpus"])) if given else 1

    @property
    def host_count(self) -> int:
        return len(self.hosts)

    @property
    def is_alone(self) -> bool:
        return self.ranks == 1 and self.per_process == 1

    def add(self, row: Row, *, keep: bool) -> None:
        for fault in dict.fromkeys(self._faults_of(row)):
            first, count = self._faults.get(fault, (row, 0))
            self._faults[fault] = (first, count + 1)
        for timing in row.timings:
            if math.isfinite(timing.algbw + timing.busbw):
                self._peak_algbw = max(self._peak_algbw, timing.algbw)
                self._peak_busbw = max(self._peak_busbw, timing.busbw)
        self._count, self._last = self._count + 1, row
        self.roll.add(row)
        if keep:
            self.rows.append(row)

    def summary(self) -> RcclRun:
        average = self.average[0] if self.average and math.isfinite(self.average[0]) else None
        algbw, busbw = (self._peak_algbw, self._peak_busbw) if self._count else (None, None)
        hosts, rows = self.host_count, tuple(self.rows)
        return RcclRun(self.collective, self.ranks or None, hosts, rows, algbw, busbw, average)

    def reasons(self) -> Iterator[str]:
        if self.parameters is None:
            yield "incomplete: the line with the run's parameters is missing"
        elif int(self.parameters["validation"]) == 0:
            yield "validation was off (-c 0), so nothing was checked"
        yield from self._row_faults()
        yield from self._missing_rows()
        yield from self._footer_faults()
        if self._count:
            yield from self.roll.faults(self.per_process, self.collective)

    def _row_faults(self) -> Iterator[str]:
        for fault, (row, count) in self._faults.items():
            more = f", and in {count - 1} more rows" if count > 1 else ""
            yield f"{fault} at size {row.size}{more}"

    def _faults_of(self, row: Row) -> Iterator[str]:
        counts = self.columns is None or self.columns.counts_wrong_values
        limit = _FLOAT_ERROR_PER_RANK * max(1, self.ranks - 1) if row.type == "float" else math.inf
        for timing in row.timings:
            if timing.wrong is None:
                if not self._may_go_unvalidated(timing, row):
                    yield "not validated (N/A)"
            elif not math.isfinite(timing.wrong) or abs(timing.wrong) > (0 if counts else limit):
                yield "wrong values"
            numbers = (timing.time_us, timing.algbw, timing.busbw)
            if not all(math.isfinite(number) and number >= 0 for number in numbers):
                yield "time or bandwidth is nan, infinite or negative"
            elif row.size >= _LARGE and not (timing.algbw if self.is_alone else timing.busbw):
                yield "zero bandwidth"
        sizes, last = self.sizes(), self._last
        grows = self.parameters and self.parameters["by"] == "factor"
        if grows and sizes and self._count % sizes and last and last.size >= max(row.size, 1):
            yield "a size is repeated or out of order"

    def _may_go_unvalidated(self, timing: Timing, row: Row) -> bool:
        """Allow N/A in place, beside a result out of place, unless the collective checks both."""
        if timing.placement == "out-of-place" or self.collective in _VALIDATED_IN_PLACE:
            return False
        beside = row.timings
        # A result file gives each placement a row of its own.
        if len(beside) == 1 and self._last and self._last.size == row.size:
            beside = self._last.timings
        return any(other.placement == "out-of-place" for other in beside)

    def sizes(self) -> int | None:
        """Count the sizes that the parameters promise, for each type and operation."""
        if (given := self.parameters) is None:
            return None
        size, step = int(given["min"]), int(given["step"])
        largest = int(given["max"]) if self.reduced_max is None else self.reduced_max
        if given["by"] == "bytes":
            return max(0, (largest - size) // step + 1) if step else None
        return sum(size * step**power <= largest for power in range(64)) if size else None

    def _missing_rows(self) -> Iterator[str]:
        sizes = self.sizes()
        if not self._count:
            yield "there are no result rows"
        elif sizes and self._count % sizes:
            yield f"incomplete: {self._count % sizes} of the {sizes} sizes that it should have"
        elif self.broken_rows:
            yield f"incomplete: {self.broken_rows} rows are cut short, or lack a result group"

    def _footer_faults(self) -> Iterator[str]:
        if self.out_of_bounds is None:
            yield "incomplete: it ends before the footer, as after a hang or a crash"
        elif self.out_of_bounds != (0, "OK"):
            yield "the footer reports wrong values: {} {}".format(*self.out_of_bounds)
        if self.average is None:
            if self.out_of_bounds:
                yield "incomplete: the average bus bandwidth is missing"
            return
        average, word = self.average
        if not math.isfinite(average) or average < 0:
            yield f"the average bus bandwidth is {average}"
        elif word == "FAILED":
            yield "the average bus bandwidth is below NCCL_TESTS_MIN_BW"
        elif self._count and not (self._peak_algbw if self.is_alone else average):
            yield "the bandwidth is zero"
