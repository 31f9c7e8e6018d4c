"""`imagebuild compare`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from imagebuild.checks.rccl_tests import comparison
from imagebuild.checks.rccl_tests.reader import MAX_ROWS
from imagebuild.commands import values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Argument, Option, Request, StrPath
from imagebuild.errors import AnswerIsNo, Problem, UsageError
from imagebuild.events import Warned
from imagebuild.host import disk
from imagebuild.oci.reference import TAG, Reference
from imagebuild.report import measurements
from imagebuild.results.measurement import Comparison, Point
from imagebuild.text.units import size_text

_BAR_WIDTH = 24
_IMAGE = re.compile(r"\w[\w.:-]*/[\w./-]+[:@][\w.:@-]+(?<!\.log)(?<!\.json)(?<!\.csv)(?<!\.gz)")


@dataclass(frozen=True)
class CompareRequest(Request):
    """Each is a published image, an rccl-tests log or result file, an evidence folder, or the JSON
    of judge, build or verify. - is standard input. A regression exits 1.

    Examples:
      imagebuild compare rccl-7.1.0.log rccl-7.2.0.log
      imagebuild compare last-night/ tonight/ --min-size 1M --html compare.html
      imagebuild compare registry.example.org/ml/primus:stable registry.example.org/ml/primus:rc
    """

    a: Annotated[StrPath, Argument("The earlier result.", "A")]
    b: Annotated[StrPath, Argument("The later result.", "B")]
    _: KW_ONLY
    tolerance: Annotated[
        float,
        Option(
            "How much slower B may be before it is a regression.",
            "PERCENT",
            0,
            parser=values.percent,
        ),
    ] = 5
    min_size: Annotated[
        str, Option("Judge only messages of at least this size, such as 1M.", "SIZE")
    ] = "0"
    html: Annotated[StrPath | None, Option("Also write an HTML page with a plot.", "FILE")] = None


def run(request: CompareRequest, caller: Caller) -> Answer[Comparison]:
    a, b = _image_or_path(request.a), _image_or_path(request.b)
    min_size = values.size(request.min_size)
    if isinstance(a, Path) and isinstance(b, Path):
        found = _of_files(a, b, request.tolerance, min_size)
    else:
        from imagebuild.pipeline import comparing  # It is slow to import.

        found = comparing.compare(a, b, request.tolerance, min_size, caller.emit)
    for warning in found.warnings:
        caller.emit(Warned(Problem(warning)))

    judged = sum(point.judged for point in found.rows)
    slower = sum(point.regressed for point in found.rows)
    lacking = [f"{each.name}: {each.detail}" for each in found.checks if each.outcome == "missing"]
    summary = f"{slower} of {judged} sizes are slower by more than {request.tolerance:g}%"
    if found.reasons or lacking:
        summary = f"B {'fails' if found.reasons else 'lacks a measurement'}, and {summary}"
    if request.html:
        from imagebuild.report.html import of_comparison  # It is slow to import.

        notes = [*found.reasons, *lacking, *found.warnings]
        page = of_comparison([str(a), str(b)], found.rows, summary, notes)
        disk.write(Path(request.html), page.encode(errors="replace"))
    text = [f"A: {a}", f"B: {b}", *_side_by_side(found.rows)]
    if found.regression:
        error = AnswerIsNo(f"regression: {summary}", details=[*found.reasons, *lacking])
        return Answer(found, text, error)
    return Answer(found, [*text, summary])


def _image_or_path(typed: StrPath) -> Reference | Path:
    """Take a name for an image's only if it cannot be meant as a file's."""
    path = Path(typed)
    if isinstance(typed, str) and _IMAGE.fullmatch(typed) and not path.parent.exists():
        return values.published_image(typed)
    if TAG.fullmatch(str(typed)) and not path.exists():
        remedy = "Name a log, a result file, or an image as REGISTRY/REPOSITORY:TAG."
        raise UsageError(f"cannot read {typed}: there is no such file", remedy=remedy)
    return path


def _of_files(a: Path, b: Path, tolerance: float, min_size: int) -> Comparison:
    before, after = measurements.read_both(a, b)
    for path, measured in ((a, before), (b, after)):
        if any(len(each.rows) >= MAX_ROWS for each in measured.values()):
            message = f"{path} has {MAX_ROWS:,} rows or more, and not all would be compared"
            raise UsageError(message, remedy="Split it.")
    old, new = comparison.all_curves(before), comparison.all_curves(after)
    points = list(comparison.compare(old, new, tolerance, min_size))
    failures = [reason for each in after.values() for reason in each.reasons]
    if not old or not (failures or any(point.judged for point in points)):
        message = (
            f"{a} and {b} have no measurement in common" if old else f"{a} holds no measurement"
        )
        raise UsageError(
            message,
            details=[reason for each in before.values() for reason in each.reasons],
            remedy="Compare runs of one collective over the same sizes, from --min-size up.",
        )
    is_worse = bool(failures) or any(point.regressed for point in points)
    doubts = list(dict.fromkeys(comparison.doubts(before, after, points)))
    return Comparison(is_worse, tolerance, failures, points, warnings=doubts)


def _side_by_side(points: Sequence[Point]) -> Iterator[str]:
    for curve in dict.fromkeys(point.curve for point in points):
        own = [point for point in points if point.curve == curve]
        peak = max(max(point.a, point.b or 0) for point in own) or 1
        yield f"\n{curve}\n{'size':>8}{'A GB/s':>10}{'B GB/s':>10}{'change':>9}"
        for point in own:
            yield _point_line(point, peak)


def _point_line(point: Point, peak: float) -> str:
    """Return one size's figures and a bar: # is what both reach, - is lost, and + is gained."""
    a = round(_BAR_WIDTH * point.a / peak)
    b = round(_BAR_WIDTH * (point.b or 0) / peak)
    bar = "#" * min(a, b) + "-" * max(a - b, 0) + "+" * max(b - a, 0)
    after = "" if point.b is None else f"{point.b:.2f}"
    change = "" if point.change is None else f"{point.change:+.1f}%"
    mark = ""
    if point.regressed:
        mark = "regression"
    elif point.b is None:
        mark = "not in B"
    figures = f"{size_text(point.size):>8}{point.a:10.2f}{after:>10}{change:>9}"
    return f"{figures}  {bar:<{_BAR_WIDTH}}  {mark}".rstrip()


compare = Command(CompareRequest, run)
