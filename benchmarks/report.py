"""The figures of a run, as Markdown. What has not been measured is left out."""

from collections.abc import Iterator, Mapping
from typing import Any

from benchmarks.scaled import CHANGES, SECONDS

NAMES = ("imagebuild", "linear", "multi-stage")
_HEAD = (
    "| | Stack | imagebuild | (a) linear | (b) multi-stage | Of (a) | Of (b) | Floor |\n"
    + "|---" * 8
    + "|"
)


def lines(figures: Mapping[str, Any]) -> Iterator[str]:
    if rows := [*_real(figures), *_scaled(figures)]:
        yield from (_HEAD, *rows, "")
    for name, unit in (
        ("unchanged push", "s"),
        ("plan 20", "s"),
        ("plan 200", "s"),
        ("memory", "MB"),
    ):
        if f"tool/{name}" in figures:
            yield f"- {name}: {figures[f'tool/{name}']} {unit}"


def _real(figures: Mapping[str, Any]) -> Iterator[str]:
    cold, patch = (figures.get(f"real/imagebuild/{case}", {}) for case in ("cold", "patch"))
    for title, case in (("Cold", "cold"), ("Open MPI patch, fresh runner", "patch")):
        seconds = [figures.get(f"real/{name}/{case}", {}).get("all") for name in NAMES]
        yield from _row(title, "real", seconds, None)
    if cold and patch:
        share = patch["openmpi"] / cold["openmpi"]
        yield from _row(
            f"Its Open MPI step: {share:.2f} of the cold one",
            "real",
            [patch["openmpi"], None, None],
            None,
        )


def _scaled(figures: Mapping[str, Any]) -> Iterator[str]:
    scale = figures.get("scale", 1)
    floors = {name: scale * sum(SECONDS[each] for each in c.needs) for name, c in CHANGES.items()}
    yield from _row(
        "Cold",
        "scaled",
        [figures.get(f"scaled/{n}/cold") for n in NAMES],
        scale * sum(SECONDS.values()),
    )
    counts = {name: change.count for name, change in CHANGES.items() if change.count}
    for runner in ("warm", "fresh"):
        times = {c: [figures.get(f"scaled/{name}/{runner}/{c}") for name in NAMES] for c in CHANGES}
        for change, seconds in times.items():
            yield from _row(f"{change}, {runner} runner", "scaled", seconds, floors[change])

        def mean(by_change: Mapping[str, float | None]) -> float | None:
            weighed = [
                count * time for c, count in counts.items() if (time := by_change[c]) is not None
            ]
            return sum(weighed) / sum(counts.values()) if len(weighed) == len(counts) else None

        mix = [mean({change: times[change][column] for change in counts}) for column in range(3)]
        yield from _row(f"**History mix, {runner} runner**", "scaled", mix, mean(floors))


def _row(title: str, stack: str, seconds: list[float | None], floor: float | None) -> Iterator[str]:
    ours = seconds[0]
    if ours is not None:
        shown = ["" if each is None else f"{each:.0f} s" for each in (*seconds, floor)]
        shares = [f"{ours / each:.2f}" if each else "" for each in seconds[1:]]
        yield "| " + " | ".join([title, stack, *shown[:3], *shares, shown[3]]) + " |"
