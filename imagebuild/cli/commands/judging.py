"""`judge`, `compare` and `doctor`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from imagebuild.checks.rccl_tests import comparison
from imagebuild.cli import options as opt
from imagebuild.cli import output
from imagebuild.errors import AnswerIsNo, CheckError, EngineError, Problem, UsageError
from imagebuild.results.measurement import Measurement
from imagebuild.text.units import size_text

_BAR = 24


def _percent(typed: str) -> float:
    if not 0 <= (value := float(str(typed).removesuffix("%"))) <= 100:
        raise ValueError(typed)
    return value


def judge(
    log: Annotated[
        Path,
        Argument(metavar="LOG", help="An rccl-tests log or result file, or - for standard input."),
    ],
    networks: Annotated[
        list[str] | None,
        Option("--net", metavar="NAME", help="Every rank must have used this network."),
    ] = None,
    min_busbw: Annotated[
        float, Option(min=0, metavar="GB/S", help="A floor for the peak bus bandwidth.")
    ] = 0,
    as_json: opt.Json = False,
) -> None:
    """Give the verdict on an rccl-tests log or result file. A fail exits 5.

    \b
    Examples:
      imagebuild judge all_reduce.log
      imagebuild judge results.csv.gz
      all_reduce_perf -b 8 -e 1G -f 2 -g 8 | imagebuild judge - --min-busbw 300
    """
    from imagebuild.checks.rccl_tests import verdict
    from imagebuild.report import documents, measurements

    measured = measurements.judge(log, verdict.Requirements(min_busbw, tuple(networks or ())))
    causes = " ".join(f"Likely cause: {cause}." for cause in measured.causes) or None
    failure = CheckError("the run fails", where=log, details=measured.reasons, remedy=causes)
    document = documents.measurement(measured) if as_json else {}
    output.reply(as_json, document, _judged(measured), failure if measured.reasons else None)


def compare(
    a: Annotated[Path, Argument(metavar="A", help="The earlier result.")],
    b: Annotated[Path, Argument(metavar="B", help="The later result.")],
    tolerance: Annotated[
        float,
        Option(parser=_percent, metavar="PERCENT", help="The loss that is no regression yet."),
    ] = 5,
    min_size: Annotated[
        str, Option(metavar="SIZE", help="Judge only from this size, such as 1M.")
    ] = "0",
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page with a plot.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Set two results side by side, size by size. A regression exits 1.

    Each is an rccl-tests log or result file, an evidence folder, or the JSON of judge, build
    or verify. - is standard input.

    \b
    Examples:
      imagebuild compare rccl-7.1.0.log rccl-7.2.0.log
      imagebuild compare last-night/ tonight/ --min-size 1M --html compare.html
    """
    from imagebuild.host import disk
    from imagebuild.report import measurements
    from imagebuild.report.html import of_comparison

    before, after = measurements.read_both(a, b)
    old, new = comparison.all_curves(before), comparison.all_curves(after)
    points = list(comparison.compare(old, new, tolerance, opt.size(min_size)))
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
    output.warn(Problem(doubt) for doubt in comparison.doubts(before, after, points))

    slower, judged = sum(p.regressed for p in points), sum(p.judged for p in points)
    summary = f"{slower} of {judged} sizes are slower by more than {tolerance:g}%"
    summary = f"B fails, and {summary}" if failures else summary
    if html:
        disk.write(html, of_comparison([str(a), str(b)], points, summary).encode(errors="replace"))
    regressed = bool(slower or failures)
    rows = [asdict(point) | {"change": point.change} for point in points]
    document = {"regression": regressed, "tolerance": tolerance, "reasons": failures, "rows": rows}
    text = [f"A: {a}", f"B: {b}", *_side_by_side(points), *[summary] * (not regressed)]
    error = AnswerIsNo(f"regression: {summary}", details=failures) if regressed else None
    output.reply(as_json, document, text, error)


def doctor(
    recipe: Annotated[
        str | None, Argument(metavar="[RECIPE]", help="Judge the host for this recipe.")
    ] = None,
    image: Annotated[
        str | None, Option(metavar="REF", help="Compare the host's NICs with this image.")
    ] = None,
    settings: opt.Settings = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Say whether this host can build and test. It exits 1 if not, and 6 with no engine.

    \b
    Examples:
      imagebuild doctor v25.11-ainic
      imagebuild doctor --image registry.example.org/ml/primus:v25.11-ainic
    """
    from imagebuild.cli import loading, wiring
    from imagebuild.commands.doctor import examine
    from imagebuild.oci.reference import parse_image
    from imagebuild.recipe.loading import overrides

    project = loading.project(folder)
    loaded = [project.load(recipe, overrides.parse(settings or (), ()))] if recipe else []
    target = next(iter(wiring.targets(project, loaded, writable=False)), None)
    with wiring.services() as services:
        findings = list(examine(services, target, parse_image(image, "--image") if image else None))
    failed = [finding.name for finding in findings if finding.result == "fail"]
    kind = EngineError if "engine" in failed else AnswerIsNo
    error = kind(f"this host is not fit: {', '.join(failed)}") if failed else None
    rows = output.table((each.result, each.name, each.detail) for each in findings)
    output.reply(as_json, {"findings": [asdict(each) for each in findings]}, rows, error)


def _judged(measured: Measurement) -> Iterator[str]:
    rows = [
        ("RCCL", measured.rccl_version),
        ("library", measured.rccl_path),
        ("network", measured.net),
    ]
    for run in measured.runs[:50]:
        said = [
            f"{len(run.rows)} rows",
            run.ranks and f"{run.ranks} ranks",
            run.hosts > 1 and f"{run.hosts} nodes",
        ]
        for name, value in (
            ("peak algbw", run.peak_algbw if run.ranks == 1 else None),
            ("peak busbw", run.peak_busbw),
            ("average busbw", run.avg_busbw),
        ):
            said.append(value is not None and f"{name} {value:g} GB/s")
        rows.append((run.collective or "run", ", ".join(str(each) for each in said if each)))
    rows += [("note", note) for note in measured.notes]
    yield "fail" if measured.reasons else "pass"
    yield from output.table(((name, text) for name, text in rows if text), "  ")


def _side_by_side(points: Sequence[comparison.Point]) -> Iterator[str]:
    for curve in dict.fromkeys(point.curve for point in points):
        own = [point for point in points if point.curve == curve]
        peak = max(max(point.a, point.b or 0) for point in own) or 1
        yield f"\n{curve}\n{'size':>8}{'A GB/s':>10}{'B GB/s':>10}{'change':>9}"
        for point in own:
            a, b = (round(_BAR * value / peak) for value in (point.a, point.b or 0))
            bar = ("#" * min(a, b) + "-" * (a - b) + "+" * (b - a)).ljust(_BAR)
            after = "" if point.b is None else f"{point.b:.2f}"
            change = "" if point.change is None else f"{point.change:+.1f}%"
            mark = "regression" if point.regressed else "not in B" if point.b is None else ""
            figures = f"{size_text(point.size):>8}{point.a:10.2f}{after:>10}{change:>9}"
            yield f"{figures}  {bar}  {mark}".rstrip()
