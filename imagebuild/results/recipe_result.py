"""The result of a command for one recipe: its steps, its checks and its tags."""

from dataclasses import dataclass, field
from typing import Literal

from imagebuild.errors import Failure
from imagebuild.pin_types import PinChange
from imagebuild.results.measurement import Measurement
from imagebuild.results.tier import Tier

Action = Literal["build", "cached", "built", "failed", "blocked"]
Outcome = Literal["pass", "fail", "skip"]


@dataclass(frozen=True)
class StepResult:
    """One step. In a plan, `action` is "build" or "cached"."""

    name: str
    key: str
    action: Action
    reason: str
    began: float | None = None
    seconds: float = 0.0
    log: str | None = None
    compiles: bool = False
    """Whether it compiles a component. Otherwise it runs on the image itself."""
    identical: bool | None = None
    """After `--rebuild`, whether the result equals the cached one. None if there was none."""
    differing_files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CheckResult:
    """One check of the image."""

    name: str
    tier: Tier
    result: Outcome
    detail: str
    component: str | None = None
    began: float | None = None
    seconds: float = 0.0
    log: str | None = None
    measurement: Measurement | None = None

    @property
    def title(self) -> str:
        return f"{self.component}: {self.name}" if self.component else self.name


@dataclass(frozen=True, kw_only=True)
class ReleaseTags:
    """The tags of a released image, and the tiers that were skipped to release it."""

    tags: list[str] = field(default_factory=list)
    immutable_tag: str | None = None
    allowed_skips: list[Tier] = field(default_factory=list)
    published: bool = False
    """Whether any tag moved."""
    previous: dict[str, str | None] = field(default_factory=dict)
    """The digest that each tag named before, or None for a new tag."""
    pull_bytes: int | None = None
    """What a node that has the first of those digests must download, if a tag has left it."""
    withdrew: str | None = None
    """The digest that a rollback left."""
    baseline: str | None = None
    """The image whose bandwidth this one was found to keep up with."""
    newer_commit: str | None = None
    """The commit of the present release, if the tags stayed because the checkout is older."""


@dataclass(frozen=True)
class RecipeResult(ReleaseTags):
    """What `plan`, `build`, `verify`, `promote`, `rollback` or `export` did with a recipe."""

    name: str
    status: Literal["ok", "failed"] = "ok"
    key: str | None = None
    image: str | None = None
    repository: str | None = None
    digest: str | None = None
    output: str | None = None
    """The file that `export` wrote."""
    steps: list[StepResult] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    moved: list[PinChange] = field(default_factory=list)
    error: Failure | None = None
