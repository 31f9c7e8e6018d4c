"""The results of the Python API. Each attribute has the name and the value of a JSON key."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter

from imagebuild.results.recipe_result import Action, Outcome
from imagebuild.results.tier import Tier

T = TypeVar("T")


@dataclass(frozen=True)
class Problem:
    """What happened, where, and what to do about it."""

    message: str
    where: str | None
    remedy: str | None
    details: list[str]


@dataclass(frozen=True)
class Written:
    """The files and folders that `init` wrote."""

    files: list[str]


@dataclass(frozen=True)
class Failure:
    """Why a recipe failed."""

    exit_code: int
    message: str
    problems: list[Problem]


@dataclass(frozen=True)
class Step:
    """One build step. In a plan, `action` is "build" or "cached"."""

    name: str
    key: str
    action: Action
    reason: str
    began: float | None
    seconds: float
    log: str | None
    compiles: bool = False
    identical: bool | None = None
    """After `rebuild`, whether the result equals the cached one. None if there was none."""
    differing_files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Timing:
    """The in-place or the out-of-place figures of a row. Bandwidth is in GB/s."""

    placement: str
    time_us: float | None
    algbw: float | None
    busbw: float | None
    wrong: float | None


@dataclass(frozen=True)
class Row:
    """One message size of an rccl-tests table. `run` is an index into the measurement's runs."""

    run: int
    size: int
    count: int | None
    type: str
    redop: str | None
    root: int | None
    results: list[Timing]


@dataclass(frozen=True)
class Run:
    """One run of an rccl-tests program."""

    collective: str | None
    ranks: int | None
    hosts: int
    peak_algbw: float | None
    peak_busbw: float | None
    avg_busbw: float | None


@dataclass(frozen=True)
class Measurement:
    """What the output of an rccl-tests check says, as `judge --json` gives it."""

    verdict: Literal["pass", "fail"]
    reasons: list[str]
    causes: list[str]
    notes: list[str]
    avg_busbw: float | None
    peak_busbw: float | None
    peak_algbw: float | None
    net: str | None
    rccl_version: str | None
    rccl_path: str | None
    runs: list[Run]
    rows: list[Row]


@dataclass(frozen=True)
class Check:
    """One check of the image."""

    name: str
    tier: Tier
    result: Outcome
    detail: str
    component: str | None
    began: float | None
    seconds: float
    log: str | None
    measurement: Measurement | None


@dataclass(frozen=True)
class MovedPin:
    """A pin that `refresh` moved."""

    name: str
    subject: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Result:
    """What `plan`, `build`, `verify`, `promote`, `rollback` or `export` did with a recipe."""

    name: str
    status: Literal["ok", "failed"]
    key: str | None
    image: str | None
    repository: str | None
    digest: str | None
    tags: list[str]
    immutable_tag: str | None
    published: bool
    allowed_skips: list[Tier]
    steps: list[Step]
    checks: list[Check]
    notes: list[str]
    moved: list[MovedPin]
    error: Failure | None
    previous: dict[str, str | None] = field(default_factory=dict)
    withdrew: str | None = None
    output: str | None = None


@dataclass(frozen=True)
class Imported:
    """A recipe made from a Dockerfile. `kept` has the lines that were carried over as they were."""

    recipe: str
    components: dict[str, str]
    kept: list[int]
    files: list[str]
    unused_stages: list[str]


@dataclass(frozen=True)
class Item:
    """One item of a list in a resolved recipe, and the place that adds it."""

    value: Any
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Value:
    """One value of a resolved recipe, and the place that sets it."""

    path: str
    value: str | list[Any] | None
    file: str | None
    line: int | None
    items: list[Item] = field(default_factory=list)


@dataclass(frozen=True)
class Recipe:
    """A resolved recipe. `pins` has the base and each source, with None for one not yet locked."""

    name: str
    values: list[Value]
    pins: dict[str, str | None]


@dataclass(frozen=True)
class Change:
    """One value that differs between A and B."""

    subject: str
    field: str
    a: str | None
    b: str | None
    kind: Literal["added", "removed", "upgrade", "downgrade", "changed"]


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


def from_document(kind: type[T], document: object) -> T:
    """Build a result from the document that the command line would print."""
    as_printed = json.loads(json.dumps(document, default=str))
    return TypeAdapter(kind).validate_python(as_printed)
