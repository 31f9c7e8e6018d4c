"""What an rccl-tests log or result file says."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Timing:
    """The in-place or out-of-place columns of a row. Bandwidth is in GB/s."""

    placement: str
    time_us: float
    algbw: float
    busbw: float
    wrong: float | None
    """A count of wrong values, or in old logs the largest error. None if it was not validated."""


@dataclass(frozen=True, slots=True)
class Row:
    """The results for one message size."""

    size: int
    count: int | None
    type: str
    redop: str | None
    root: int | None
    timings: tuple[Timing, ...]


@dataclass(frozen=True)
class RcclRun:
    """One run of an rccl-tests program. A log may hold several."""

    collective: str | None
    ranks: int | None
    hosts: int
    rows: tuple[Row, ...]
    peak_algbw: float | None
    peak_busbw: float | None
    avg_busbw: float | None


@dataclass(frozen=True)
class Measurement:
    """The runs in one log or result file, and how they were judged."""

    runs: tuple[RcclRun, ...]
    reasons: tuple[str, ...]
    """Why the measurement fails. It passes if there are no reasons."""
    causes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    rccl_version: str | None = None
    rccl_path: str | None = None
    net: str | None = None

    @property
    def avg_busbw(self) -> float | None:
        """Return the average bus bandwidth of the last run that states one."""
        stated = (run.avg_busbw for run in reversed(self.runs) if run.avg_busbw is not None)
        return next(stated, None)
