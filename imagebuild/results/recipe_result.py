"""The result of a command for one recipe: its steps, its checks and its tags."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from imagebuild.errors import ImagebuildError
from imagebuild.pin_types import Lock, PinChange
from imagebuild.results.measurement import Measurement
from imagebuild.results.tier import Tier

Action = Literal["build", "cached", "built", "failed", "blocked"]
Outcome = Literal["pass", "fail", "skip"]


@dataclass(frozen=True)
class StepResult:
    name: str
    key: str
    action: Action
    reason: str
    began: float | None = None
    seconds: float = 0.0
    log: Path | None = None
    compiles: bool = False
    """Whether it compiles a component. Otherwise it runs on the image itself."""
    identical: bool | None = None
    """After `--rebuild`, whether the result equals the cached one. None if there was none."""
    differing_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckResult:
    name: str
    tier: Tier
    result: Outcome
    detail: str
    component: str | None = None
    began: float | None = None
    seconds: float = 0.0
    log: Path | None = None
    measurement: Measurement | None = None

    @property
    def title(self) -> str:
        return f"{self.component}: {self.name}" if self.component else self.name


@dataclass(frozen=True)
class Release:
    """The tags of a released image, and the tiers that were skipped to release it."""

    tags: tuple[str, ...]
    immutable_tag: str
    allowed_skips: tuple[Tier, ...]
    changed: bool
    """Whether any tag moved."""
    previous: Mapping[str, str | None] = field(default_factory=dict)
    """The digest that each tag named before, or None for a new tag."""
    withdrew: str | None = None
    """The digest that a rollback left."""


@dataclass(frozen=True)
class RecipeResult:
    name: str
    key: str | None = None
    image: str | None = None
    repository: str | None = None
    digest: str | None = None
    steps: tuple[StepResult, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    release: Release | None = None
    notes: tuple[str, ...] = ()
    moved: tuple[PinChange, ...] = ()
    pins: Lock | None = None
    """The pins that a `--refresh` build used."""
    error: ImagebuildError | None = None
    output: Path | None = None
    """The file that `export` wrote."""
