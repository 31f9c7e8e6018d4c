"""What an rccl-tests log or result file says, and how two of them compare."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Timing:
    """The in-place or out-of-place figures of a row. One that is not a finite number is None."""

    placement: str
    time_us: float | None
    algbw: float | None
    busbw: float | None
    """In GB/s, as `algbw` is."""
    wrong: float | None
    """A count of wrong values, or in old logs the largest error. None if it was not validated."""


@dataclass(frozen=True)
class Row:
    """The results for one message size."""

    run: int
    """An index into the measurement's runs."""
    size: int
    count: int | None
    type: str
    redop: str | None
    root: int | None
    results: list[Timing]


@dataclass(frozen=True)
class RcclRun:
    """One run of an rccl-tests program. A log may hold several."""

    collective: str | None
    ranks: int | None
    hosts: int
    peak_algbw: float | None
    peak_busbw: float | None
    avg_busbw: float | None


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The runs in one log or result file, and how they were judged."""

    verdict: Literal["pass", "fail"]
    reasons: list[str]
    """Why it fails."""
    causes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    avg_busbw: float | None = None
    """That of the last run which states one."""
    peak_busbw: float | None = None
    peak_algbw: float | None = None
    net: str | None = None
    rccl_version: str | None = None
    rccl_path: str | None = None
    gpu_models: list[str] = field(default_factory=list)
    """As the log names them, such as MI300X."""
    gpu_targets: list[str] = field(default_factory=list)
    """Such as gfx942. Only a check knows them, and across nodes only for an image with one."""
    runs: list[RcclRun]
    rows: list[Row]

    def by_run(self) -> list[tuple[RcclRun, list[Row]]]:
        """Return each run with its rows."""
        rows: list[list[Row]] = [[] for _ in self.runs]
        for row in self.rows:
            rows[row.run].append(row)
        return list(zip(self.runs, rows, strict=True))


@dataclass(frozen=True)
class Point:
    """The bandwidth at one message size, before (`a`) and after (`b`)."""

    curve: str
    size: int
    a: float
    b: float | None
    judged: bool
    regressed: bool
    change: float | None
    """From `a` to `b`, in percent."""


@dataclass(frozen=True)
class ComparedCheck:
    """How B did in one check that A has a measurement of."""

    name: str
    outcome: Literal["ok", "slower", "missing", "unlike"]
    """B lacks the measurement or some of its sizes, or has it only from unlike hardware."""
    detail: str


@dataclass(frozen=True)
class Comparison:
    """What `compare` found."""

    regression: bool
    tolerance: float
    reasons: list[str]
    """Why B fails on its own, whatever A measured."""
    rows: list[Point]
    checks: list[ComparedCheck] = field(default_factory=list)
    """Only if A or B is a published image."""
    warnings: list[str] = field(default_factory=list)
    """What makes the comparison less reliable than it looks."""
