"""What `bisect` did and found."""

import dataclasses
from dataclasses import dataclass, field
from typing import Literal

Rating = Literal["good", "bad", "skip"]


@dataclass(frozen=True)
class Reading:
    """The verdict of one check on one image, over all its repeats."""

    verdict: Rating
    detail: str
    busbw: list[float] = field(default_factory=list)
    """The peak bus bandwidth of each run that measured one."""


@dataclass(frozen=True)
class Trial:
    """One image that was built and tested, or that could not be."""

    name: str
    result: Rating
    detail: str
    readings: dict[str, Reading] = field(default_factory=dict)
    """By the title of the check."""
    busbw: dict[str, list[float]] = field(default_factory=dict)
    """The bandwidths of those readings that have any."""
    image: str | None = None
    built: bool = False
    """Whether any step had to be built for it."""
    resumed: bool = False
    """Whether an earlier, interrupted run had the result."""


@dataclass(frozen=True)
class Culprit:
    """A change between GOOD and BAD. For a git source, `good` and `bad` are full commit ids."""

    component: str
    field: str
    good: str | None
    bad: str | None
    commit: str | None = None
    """The guilty commit. It is `bad`, unless it is a fix that BAD lacks: then it is `good`."""
    title: str | None = None
    suspects: list[str] = dataclasses.field(default_factory=list)
    """The commits that may be the guilty one, if skips hide it."""


@dataclass
class Bisection:
    """It is filled in as the search goes, so that an error still leaves all that is known."""

    good: str
    bad: str
    checks: list[str] = field(default_factory=list)
    culprit: Culprit | None = None
    together: list[Culprit] = field(default_factory=list)
    """The changes without which the culprit does no harm."""
    inseparable: list[Culprit] = field(default_factory=list)
    """The changes without which the guilty ones cannot be built or tested."""
    builds: int = 0
    trials: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    evidence: str | None = None

    @property
    def guilty(self) -> list[Culprit]:
        """One change, or several that fail only together."""
        return [self.culprit, *self.together] if self.culprit else []

    def blame(self, guilty: list[Culprit]) -> None:
        self.culprit, self.together = next(iter(guilty), None), guilty[1:]
