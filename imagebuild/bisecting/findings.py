"""What a bisection did and found. `report/bisection.py` turns it into text and JSON."""

from dataclasses import dataclass, field
from pathlib import Path

from imagebuild.bisecting.search import Verdict
from imagebuild.errors import ImagebuildError


@dataclass(frozen=True)
class Reading:
    """The verdict of one check on one image, over all its repeats."""

    verdict: Verdict
    detail: str
    busbw: tuple[float, ...] = ()
    """The peak bus bandwidth of each run that measured one."""


@dataclass(frozen=True)
class Trial:
    """One image that was built and tested, or that could not be."""

    name: str
    verdict: Verdict
    detail: str
    readings: dict[str, Reading]
    """By the title of the check."""
    image: str | None = None
    built: bool = False
    """Whether any step had to be built for it."""
    resumed: bool = False
    """Whether an earlier, interrupted run had the result."""


@dataclass(frozen=True)
class Culprit:
    """A change between the ends. For a git source, `good` and `bad` are full commit ids."""

    component: str
    field: str
    good: str | None
    bad: str | None
    commit: str | None = None
    """The guilty commit. It is `bad`, unless it is a fix that BAD lacks: then it is `good`."""
    title: str | None = None
    suspects: tuple[str, ...] = ()
    """The commits that may be the guilty one, if skips hide it."""


@dataclass
class Findings:
    """Filled in as the search goes, so that an error still leaves all that is known."""

    good: str
    bad: str
    checks: list[str] = field(default_factory=list)
    guilty: list[Culprit] = field(default_factory=list)
    """One change, or several that fail only together."""
    inseparable: list[Culprit] = field(default_factory=list)
    """The changes without which the guilty ones cannot be built or tested."""
    trials: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    evidence: Path | None = None
    error: ImagebuildError | None = None
