"""The results of the commands that write, read and compare recipes."""

from dataclasses import dataclass, field
from typing import Any, Literal

from imagebuild.errors import Failure, Problem

ChangeKind = Literal["added", "removed", "upgrade", "downgrade", "changed"]


@dataclass(frozen=True)
class Written:
    """The files and folders that `init` wrote."""

    files: list[str]


@dataclass(frozen=True)
class Imported:
    """A recipe made from a Dockerfile. `kept` has the lines that were carried over as they were."""

    recipe: str
    components: dict[str, str]
    kept: list[int]
    files: list[str]
    unused_stages: list[str]


@dataclass(frozen=True)
class ListedRecipe:
    """A recipe or one of its variants. If it does not load, it has only `error`."""

    name: str
    path: str
    shipped: bool
    description: str | None = None
    base: str | None = None
    components: dict[str, str | None] = field(default_factory=dict)
    error: Failure | None = None


@dataclass(frozen=True)
class LintedRecipe:
    name: str
    status: Literal["ok", "failed"]
    warnings: list[Problem] = field(default_factory=list)
    error: Failure | None = None


@dataclass(frozen=True)
class RenderedFolder:
    """What `render` found or did in one folder of Dockerfiles."""

    name: str
    path: str
    status: Literal["ok", "drift", "written", "removed"]
    changed: list[str]


@dataclass(frozen=True)
class ResolvedItem:
    """One item of a list in a resolved recipe, and the place that adds it."""

    value: Any
    file: str | None
    line: int | None


@dataclass(frozen=True)
class ResolvedValue(ResolvedItem):
    """One value of a resolved recipe, and the place that sets it."""

    path: str
    items: list[ResolvedItem]


@dataclass(frozen=True)
class ResolvedRecipe:
    name: str
    values: list[ResolvedValue]
    pins: dict[str, str | None]
    """Those of the base and of each source, with None for one that is not locked yet."""


@dataclass(frozen=True)
class Change:
    """One value that differs between A and B."""

    subject: str
    field: str
    a: str | None
    b: str | None
    kind: ChangeKind


@dataclass(frozen=True)
class Rebuild:
    """A step that B cannot reuse from A."""

    name: str
    reason: str


@dataclass(frozen=True)
class Diff:
    """What differs between A and B, and which steps that rebuilds."""

    a: str
    b: str
    changes: list[Change]
    rebuilds: list[Rebuild]
    reused: list[str]
    warnings: list[str]
    """The warnings about B, such as those of the version rules."""
    pull_bytes: int | None = field(default=None, kw_only=True)
    """What a node that has A must download for B. It is known only for two published images."""
