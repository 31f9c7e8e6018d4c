"""The results of the commands that find, change, pin and fetch versions."""

from dataclasses import dataclass, field
from typing import Literal

from imagebuild.errors import Failure
from imagebuild.results.recipes import Diff


@dataclass(frozen=True)
class BumpedRecipe(Diff):
    name: str


@dataclass(frozen=True)
class Bump:
    recipes: list[BumpedRecipe]
    followers: list[BumpedRecipe]
    """The recipes that extend it, and change with it."""
    files: list[str]
    dry_run: bool
    groups: list[list[str]] = field(default_factory=list)
    """The components that moved, in groups that had to move together."""


@dataclass(frozen=True)
class NewerVersion:
    version: str
    forbidden: str | None = None
    """The message of the version rule that it would break, if any."""


@dataclass(frozen=True)
class UpstreamMove:
    """How a branch, a tag or a file has changed since it was pinned."""

    subject: str
    locked: str
    upstream: str


@dataclass(frozen=True)
class OutdatedComponent:
    """The newer versions of a component or the base, or a `note` on why none can be listed."""

    name: str
    current: str | None
    newer: list[NewerVersion] = field(default_factory=list)
    note: str | None = None
    moved: UpstreamMove | None = None
    error: Failure | None = None


@dataclass(frozen=True)
class OutdatedRecipe:
    name: str
    components: list[OutdatedComponent]


@dataclass(frozen=True)
class Pin:
    """One entry of a lock, compared with upstream."""

    component: str | None
    subject: str
    status: Literal["ok", "missing", "moved", "stale"]
    locked: str | None
    upstream: str | None = None
    recipe: str | None = None
    """The recipe whose lock holds the pin. It may be one that this recipe extends."""
    is_pip: bool = False


@dataclass(frozen=True)
class LockedRecipe:
    name: str
    pins: list[Pin]


@dataclass(frozen=True)
class FetchedRecipe:
    name: str
    fetched: dict[str, str]
    """The pin of each source and image."""
