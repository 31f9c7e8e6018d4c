"""Reports as single HTML files, with no scripts and no external resources."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from imagebuild.checks.rccl_tests import comparison
from imagebuild.results.measurement import Point
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.text.units import duration, size_text

# The edges of the plot area in the template's SVG.
_LEFT = 56
_RIGHT = 700
_TOP = 12
_BOTTOM = 232

_MIN_LABEL_DISTANCE = 48
_MAX_Y_INTERVALS = 5


@dataclass(frozen=True)
class _Chart:
    """Bandwidth against message size, in the coordinates of the template's SVG."""

    lines: Mapping[str, Sequence[tuple[float, float, str]]]
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]


def of_run(results: Sequence[RecipeResult], folder: Path) -> str:
    """Return the report of a run. Its links to logs are relative to `folder`."""
    steps = [step for result in results for step in result.steps]
    times = [(step.began, step.seconds) for step in steps if step.began]
    began = min((start for start, _ in times), default=0)
    span = max((start - began + seconds for start, seconds in times), default=0)
    page = _environment().get_template("run.html")
    return page.render(
        results=results,
        began=began,
        span=span or 1,
        curves=comparison.curves,
        link=lambda log: quote(Path(log).relative_to(folder).as_posix()),
    )


def of_comparison(names: Sequence[str], points: Sequence[Point], summary: str) -> str:
    """Return the report that compares two measurements, with one chart for each curve."""
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(point.curve, []).append(point)
    charts = {}
    for curve, group in groups.items():
        a = {point.size: point.a for point in group}
        b = {point.size: point.b for point in group if point.b is not None}
        charts[curve] = _chart({"A": a, "B": b})
    page = _environment().get_template("comparison.html")
    return page.render(names=names, groups=groups, charts=charts, summary=summary)


def _chart(curves: comparison.Curves) -> _Chart | None:
    """Lay out the curves on a logarithmic size axis. Return None if they have no points."""
    sizes = sorted({size for curve in curves.values() for size in curve})
    if not sizes:
        return None
    low = math.log2(sizes[0])
    high = math.log2(sizes[-1])
    peak = max(value for curve in curves.values() for value in curve.values())
    levels = _round_levels(peak or 1)

    def x(size: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log2(size) - low) / (high - low or 1), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / levels[-1], 1)

    lines = {}
    for name, curve in curves.items():
        lines[name] = [
            (x(size), y(value), f"{size_text(size)}: {value:g} GB/s")
            for size, value in curve.items()
        ]
    x_ticks: list[tuple[float, str]] = []
    for size in reversed(sizes):
        if not x_ticks or x_ticks[-1][0] - x(size) > _MIN_LABEL_DISTANCE:
            x_ticks.append((x(size), size_text(size)))
    return _Chart(lines, x_ticks, [(y(level), f"{level:g}") for level in levels])


def _round_levels(peak: float) -> list[float]:
    """Return evenly spaced round numbers, from zero to the first that reaches `peak`."""
    unit = 10 ** math.floor(math.log10(peak / _MAX_Y_INTERVALS))
    round_steps = (unit, 2 * unit, 5 * unit, 10 * unit)
    step = next(each for each in round_steps if peak / each <= _MAX_Y_INTERVALS)
    return [step * count for count in range(math.ceil(peak / step) + 1)]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("imagebuild", "report/templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": duration, "size": size_text, "chart": _chart}
    return environment
