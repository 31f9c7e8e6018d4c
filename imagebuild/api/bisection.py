"""The result of `bisect`. Each attribute has the name and the value of a JSON key."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Culprit:
    """A change between GOOD and BAD. For a git source, `good` and `bad` are full commit ids."""

    component: str
    field: str
    good: str | None
    bad: str | None
    commit: str | None
    title: str | None
    suspects: list[str]


@dataclass(frozen=True)
class Trial:
    """One image that was tested. `busbw` has each run's peak, by the title of the check."""

    name: str
    result: Literal["good", "bad", "skip"]
    detail: str
    busbw: dict[str, list[float]]
    image: str | None
    built: bool
    resumed: bool


@dataclass(frozen=True)
class Bisection:
    """What `bisect` found. `together` has the changes without which the culprit does no harm."""

    good: str
    bad: str
    checks: list[str]
    culprit: Culprit | None
    together: list[Culprit]
    inseparable: list[Culprit]
    builds: int
    trials: list[Trial]
    notes: list[str]
    evidence: str | None
