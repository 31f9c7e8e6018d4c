"""Reports as single HTML files, with no script and nothing to load."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from imagebuild.checks.rccl_tests import comparison
from imagebuild.checks.rccl_tests.comparison import Point
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.text.units import duration, size_text

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 700, 12, 232


@dataclass(frozen=True)
class _Chart:
    """Bandwidth against message size, in the coordinates of the template's SVG."""

    lines: Mapping[str, Sequence[tuple[float, float, str]]]
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]


def of_run(results: Sequence[RecipeResult], folder: Path) -> str:
    times = [(s.began, s.seconds) for result in results for s in result.steps if s.began]
    began = min((start for start, _ in times), default=0)
    span = max((start - began + seconds for start, seconds in times), default=0)
    return (
        _environment()
        .get_template("run.html")
        .render(
            results=results,
            began=began,
            span=span or 1,
            curves=comparison.curves,
            link=lambda log: quote(log.relative_to(folder).as_posix()),
        )
    )


def of_comparison(names: Sequence[str], points: Sequence[Point], summary: str) -> str:
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(point.curve, []).append(point)
    charts = {
        curve: _chart(
            {"A": {p.size: p.a for p in own}, "B": {p.size: p.b for p in own if p.b is not None}}
        )
        for curve, own in groups.items()
    }
    page = _environment().get_template("comparison.html")
    return page.render(names=names, groups=groups, charts=charts, summary=summary)


def _chart(curves: comparison.Curves) -> _Chart | None:
    sizes = sorted({size for curve in curves.values() for size in curve})
    if not sizes:
        return None
    low, high = math.log2(sizes[0]), math.log2(sizes[-1])
    peak = max(value for curve in curves.values() for value in curve.values()) or 1
    unit = 10 ** math.floor(math.log10(peak / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if peak / (unit * times) <= 5)
    levels: list[float] = [step * count for count in range(math.ceil(peak / step) + 1)]

    def x(size: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log2(size) - low) / (high - low or 1), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / levels[-1], 1)

    lines = {
        name: [
            (x(size), y(value), f"{size_text(size)}: {value:g} GB/s")
            for size, value in curve.items()
        ]
        for name, curve in curves.items()
    }
    x_ticks: list[tuple[float, str]] = []
    for size in reversed(sizes):
        if not x_ticks or x_ticks[-1][0] - x(size) > 48:
            x_ticks.append((x(size), size_text(size)))
    return _Chart(lines, x_ticks, [(y(level), f"{level:g}") for level in levels])


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": duration, "size": size_text, "chart": _chart}
    return environment
