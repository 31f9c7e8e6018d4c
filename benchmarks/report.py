"""The figures of a run, as Markdown. What has not been measured is left out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from benchmarks.contenders import SCALED, Figure
from benchmarks.scaled import CHANGES, SECONDS

NAMES = ("sdk", "buildx", "linear", "multi-stage")
_COLUMNS = (
    "",
    "Stack",
    "Floor",
    "(a)",
    "(b)",
    "imagebuild",
    "Of (a), (b)",
    "With buildx",
    "Of (a), (b)",
)
_SINGLE = {
    "scaled/instruction": "s",
    "real/instruction": "s",
    "tool/unchanged push": "s",
    "tool/plan 20": "s",
    "tool/plan 200": "s",
    "tool/memory": "MB",
}


@dataclass(frozen=True)
class _Row:
    title: str
    stack: str
    floor: float | None
    seconds: Mapping[str, float | None]
    """By contender."""

    def __str__(self) -> str:
        theirs = [self.seconds["linear"], self.seconds["multi-stage"]]
        cells = [self.title, self.stack, *map(_shown, (self.floor, *theirs))]
        for ours in (self.seconds["sdk"], self.seconds["buildx"]):
            shares = [f"{ours / each:.2f}" if ours and each else "-" for each in theirs]
            cells += [_shown(ours), ", ".join(shares) if ours and any(theirs) else ""]
        return f"| {' | '.join(cells)} |"


def lines(figures: Mapping[str, Any]) -> Iterator[str]:
    if rows := [row for row in (*_real(figures), *_scaled(figures)) if any(row.seconds.values())]:
        yield f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"
        yield from (*map(str, rows), "")
    yield from (f"- {name}: {figures[name]} {u}" for name, u in _SINGLE.items() if name in figures)
    for name, seconds in figures.get("pace", {}).items():
        if name.endswith(("/cold", "/patch")):
            yield f"- pace during {name}: {seconds * 1000:.0f} ms"
    for name in figures.get("cut off", ()):
        yield f"- {name} was cut off once, and may have gained from what had been cached by then"


def _real(figures: Mapping[str, Any]) -> Iterator[_Row]:
    compiles = ("ucx", "openmpi", "rccl")
    linear = [figure for name, figure in figures.items() if name == "real/linear/cold"]
    for title, case, part, needs in (
        ("Cold", "cold", "all", compiles),
        ("Its Open MPI step", "cold", "openmpi", ["openmpi"]),
        ("Open MPI patch, fresh runner", "patch", "all", ["openmpi"]),
        ("Its Open MPI step", "patch", "openmpi", ["openmpi"]),
    ):
        seconds = {name: figures.get(f"real/{name}/{case}", {}).get(part) for name in NAMES}
        seconds["linear"] = (
            figures.get("real/linear/cold", {}).get("all") if part == "all" else None
        )
        yield _Row(title, "real", _floor(linear, needs), seconds)


def _scaled(figures: Mapping[str, Any]) -> Iterator[_Row]:
    linear = [figure for name, figure in figures.items() if name.startswith("scaled/linear/")]
    # Each of its builds that compiles everything is what it does on a fresh runner.
    whole = [figure["all"] for figure in linear if len(figure) > len(SECONDS)]

    def row(title: str, case: str, needs: Iterable[str]) -> _Row:
        seconds = {name: figures.get(f"scaled/{name}/{case}", {}).get("all") for name in NAMES}
        if whole and case.startswith("fresh"):
            seconds["linear"] = median(whole)
        return _Row(title, "scaled", _floor(linear, (SCALED + name for name in needs)), seconds)

    yield row("Cold", "cold", SECONDS)
    for runner in ("warm", "fresh"):
        rows = {
            name: row(f"{name}, {runner}", f"{runner}/{name}", change.needs)
            for name, change in CHANGES.items()
            if change.count or runner == "warm"
        }
        yield from rows.values()
        mix = {name: _weighed({c: r.seconds[name] for c, r in rows.items()}) for name in NAMES}
        floor = _weighed({change: each.floor for change, each in rows.items()})
        yield _Row(f"**History mix, {runner}**", "scaled", floor, mix)


def _floor(linear: Sequence[Figure], needs: Iterable[str]) -> float | None:
    """None if a compile was never timed, as when a run that was cut off had finished it."""
    times = [[figure[name] for figure in linear if name in figure] for name in needs]
    return sum(map(median, times)) if linear and all(times) else None


def _weighed(by_change: Mapping[str, float | None]) -> float | None:
    counts = {name: change.count for name, change in CHANGES.items() if change.count}
    parts = [count * time for c, count in counts.items() if (time := by_change[c]) is not None]
    return sum(parts) / sum(counts.values()) if len(parts) == len(counts) else None


def _shown(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.0f} s"
