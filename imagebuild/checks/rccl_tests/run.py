"""One run of one collective, judged as its lines arrive."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from imagebuild.checks.rccl_tests.ranks import Roll
from imagebuild.checks.rccl_tests.rows import RawRow, RawTiming
from imagebuild.checks.rccl_tests.table import Columns
from imagebuild.results.measurement import RcclRun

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
class RunSoFar:
    """What has been read of one run so far, and the faults found in it."""

    collective: str | None = None
    parameters: Mapping[str, str] | None = None
    """The run's parameters, under the names of the groups in PARAMETERS."""
    reduced_max: int | None = None
    ranks: int = 0
    hosts: set[str] = field(default_factory=set)
    gpu_models: set[str] = field(default_factory=set, kw_only=True)
    columns: Columns | None = None
    out_of_bounds: tuple[int, str] | None = None
    average: tuple[float, str] | None = None
    rows: list[RawRow] = field(default_factory=list)
    broken_rows: int = 0
    roll: Roll = field(default_factory=Roll, kw_only=True)
    notes: list[str] = field(default_factory=list, kw_only=True)

    _count: int = 0
    _last: RawRow | None = None
    _peak_algbw: float = 0.0
    _peak_busbw: float = 0.0
    _faults: dict[str, tuple[RawRow, int]] = field(default_factory=dict)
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
        """Tell whether the run had only one rank, and so communicated nothing."""
        return self.ranks == 1 and self.per_process == 1

    def add(self, row: RawRow, *, keep: bool) -> None:
        """Judge one row, and with `keep` also hold it for the report."""
        for fault in dict.fromkeys(self._faults_of(row)):
            first, count = self._faults.get(fault, (row, 0))
            self._faults[fault] = (first, count + 1)
        for timing in row.timings:
            if math.isfinite(timing.algbw + timing.busbw):
                self._peak_algbw = max(self._peak_algbw, timing.algbw)
                self._peak_busbw = max(self._peak_busbw, timing.busbw)
        self._count += 1
        self._last = row
        self.roll.add(row)
        if keep:
            self.rows.append(row)

    def summary(self) -> RcclRun:
        average = self.average[0] if self.average and math.isfinite(self.average[0]) else None
        algbw = self._peak_algbw if self._count else None
        busbw = self._peak_busbw if self._count else None
        ranks = self.ranks or None
        return RcclRun(self.collective, ranks, self.host_count, algbw, busbw, average)

    def reasons(self) -> Iterator[str]:
        """Yield each reason why the run fails."""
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

    def _faults_of(self, row: RawRow) -> Iterator[str]:
        limit = self._allowed_error(row)
        for timing in row.timings:
            if timing.wrong is None:
                if not self._may_go_unvalidated(timing, row):
                    yield "not validated (N/A)"
            elif not math.isfinite(timing.wrong) or abs(timing.wrong) > limit:
                yield "wrong values"
            numbers = (timing.time_us, timing.algbw, timing.busbw)
            if not all(math.isfinite(number) and number >= 0 for number in numbers):
                yield "time or bandwidth is nan, infinite or negative"
            elif row.size >= _LARGE and not (timing.algbw if self.is_alone else timing.busbw):
                yield "zero bandwidth"
        if self._is_out_of_order(row):
            yield "a size is repeated or out of order"

    def _allowed_error(self, row: RawRow) -> float:
        """Return the limit for the check column, which old versions fill with an error size."""
        if self.columns is None or self.columns.counts_wrong_values:
            return 0
        if row.type == "float":
            return _FLOAT_ERROR_PER_RANK * max(1, self.ranks - 1)
        return math.inf

    def _is_out_of_order(self, row: RawRow) -> bool:
        """Tell whether the size failed to grow in the middle of a sweep that multiplies it."""
        if not self.parameters or self.parameters["by"] != "factor" or self._last is None:
            return False
        sizes = self.sizes()
        if not sizes or self._count % sizes == 0:
            return False
        return self._last.size >= max(row.size, 1)

    def _may_go_unvalidated(self, timing: RawTiming, row: RawRow) -> bool:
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
        size = int(given["min"])
        step = int(given["step"])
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
