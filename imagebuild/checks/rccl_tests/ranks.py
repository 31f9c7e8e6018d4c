"""Whether a run lists all of its ranks. No line states their number, but the figures imply it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from imagebuild.checks.rccl_tests.rows import RawRow, RawTiming

RANKS_THAT_FIT = 16
"""A process has 2 kB for its rank lines. With more ranks than this, it may cut them short."""

_DIVIDED = ("all_gather", "reduce_scatter", "alltoall", "gather", "scatter")
"""Collectives whose `count` is one rank's share, and whose busbw is algbw * (n - 1) / n."""
_SCALED = ("all_reduce", "alltoallv", *_DIVIDED)
"""Collectives whose bus bandwidth depends on the number of ranks."""
_BYTES = {"char": 1, "half": 2, "int": 4, "float": 4, "double": 8}
_BITS = re.compile(r"\D+(8|16|32|64)(?:\D\w*)?")
_EXPONENT_FORM = 1e6
"""From this value up, a table may print a bandwidth with only one significant digit."""


@dataclass
class Roll:
    """The ranks that a run lists, and what its rows say of their number."""

    groups: dict[int, int] = field(default_factory=dict)
    """The group of each listed rank. A run is in several groups with NCCL_TESTS_SPLIT."""
    is_shortened: bool = False
    """Whether the program left ranks out of its list. It always lists a process's first rank."""

    _least_ratio: float = 0.0
    _most_ratio: float = math.inf
    """The bounds that all rows together put on busbw / algbw."""
    _shares: set[float] = field(default_factory=set)
    _reduces_to_all: bool = True

    def add(self, row: RawRow) -> None:
        """Take note of what one row says of the number of ranks."""
        for timing in row.timings:
            self._narrow_ratio(timing)
        if row.count and len(self._shares) < 2 and (width := _element_size(row.type)):
            self._shares.add(row.size / (row.count * width))
        # sendrecv also prints a redop and no root, but is never validated in place.
        is_validated = all(timing.wrong is not None for timing in row.timings)
        if row.redop in (None, "none") or row.root not in (None, -1) or not is_validated:
            self._reduces_to_all = False

    def count(self, per_process: int) -> int:
        """Count the ranks up to the last one that is listed, or that the program left out."""
        listed = max(self.groups, default=-1) + 1
        return _round_up(listed, per_process) if self.is_shortened else listed

    def faults(self, per_process: int, collective: str | None) -> Iterator[str]:
        """Yield the reason why the list of ranks is incomplete, if there is one."""
        if not self.groups:
            yield "incomplete: the list of ranks is missing"
            return
        total = _round_up(self.count(per_process), per_process)
        expected = range(0, total, per_process if self.is_shortened else 1)
        absent = next((rank for rank in expected if rank not in self.groups), None)
        if absent is not None:
            yield f"incomplete: rank {absent} is missing from the list of ranks"
            return
        # The table is that of the first rank's group.
        listed = sum(self.groups[rank] == self.groups[0] for rank in expected) * expected.step
        implied = max(self._by_counts(collective), self._by_bandwidth(listed, collective))
        if implied > listed:
            yield f"incomplete: it lists {listed} ranks, but its rows imply at least {implied}"

    def _narrow_ratio(self, timing: RawTiming) -> None:
        algbw, busbw = timing.algbw, timing.busbw
        if not (0 < algbw < _EXPONENT_FORM and 0 <= busbw < _EXPONENT_FORM):
            return
        algbw_error, busbw_error = _rounding_error(algbw), _rounding_error(busbw)
        self._least_ratio = max(self._least_ratio, (busbw - busbw_error) / (algbw + algbw_error))
        if algbw > algbw_error:
            self._most_ratio = min(self._most_ratio, (busbw + busbw_error) / (algbw - algbw_error))

    def _by_counts(self, collective: str | None) -> int:
        """Return the number of shares that every row's size is divided into, or 0."""
        if len(self._shares) != 1 or collective not in (None, *_DIVIDED):
            return 0
        [shares] = self._shares
        return int(shares) if shares.is_integer() else 0

    def _by_bandwidth(self, listed: int, collective: str | None) -> int:
        """Return the fewest ranks that explain busbw / algbw, or 0 if the listed ones do."""
        is_scaled = collective in _SCALED if collective else self._reduces_to_all
        if self._fits(1, listed) or self._fits(2, listed):
            return 0
        if self._least_ratio <= 1 <= self._most_ratio:
            return 2 if is_scaled else 0
        if collective and not is_scaled:
            return 0
        scale = 2 if self._least_ratio > 1 else 1
        if self._least_ratio >= scale:
            return 0
        fewest = math.ceil(scale / (scale - self._least_ratio))
        return fewest if self._fits(scale, fewest) else 0

    def _fits(self, scale: int, ranks: int) -> bool:
        return self._least_ratio <= scale * (ranks - 1) / ranks <= self._most_ratio


def _rounding_error(value: float) -> float:
    """Return a little more than what printing can have added to `value` or taken from it."""
    if value == round(value):
        return 0.51
    return 0.051 if value == round(value, 1) else 0.0051


def _element_size(type_name: str) -> int | None:
    """Return the bytes in one element of a type, if its name gives them."""
    bits = _BITS.fullmatch(type_name)
    return int(bits[1]) // 8 if bits else _BYTES.get(type_name)


def _round_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step
