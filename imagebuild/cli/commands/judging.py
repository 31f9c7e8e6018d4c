"""`judge`, `compare` and `doctor`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from imagebuild.checks.rccl_tests import comparison
from imagebuild.cli import options as opt
from imagebuild.cli import output, progress
from imagebuild.results.measurement import Measurement, RcclRun
from imagebuild.text.units import size_text

_BAR_WIDTH = 24


def _percent(typed: str) -> float:
    value = float(str(typed).removesuffix("%"))
    if not 0 <= value <= 100:
        raise ValueError(typed)
    return value


def judge(
    log: Annotated[
        Path,
        Argument(metavar="LOG", help="An rccl-tests log or result file, or - for standard input."),
    ],
    networks: Annotated[
        list[str] | None,
        Option(
            "--net",
            metavar="NAME",
            help="Fail unless every rank used this network. Repeat it to accept several.",
        ),
    ] = None,
    min_busbw: Annotated[
        float, Option(min=0, metavar="GB/S", help="Fail if the peak bus bandwidth is below this.")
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
    from imagebuild.commands import judging
    from imagebuild.report import documents

    judged = judging.judge(log, networks=networks, min_busbw=min_busbw)
    document = documents.measurement(judged.measurement) if as_json else {}
    output.reply(as_json, document, _verdict_lines(judged.measurement), judged.error)


def compare(
    a: Annotated[Path, Argument(metavar="A", help="The earlier result.")],
    b: Annotated[Path, Argument(metavar="B", help="The later result.")],
    tolerance: Annotated[
        float,
        Option(
            parser=_percent,
            metavar="PERCENT",
            help="How much slower B may be before it is a regression.",
        ),
    ] = 5,
    min_size: Annotated[
        str, Option(metavar="SIZE", help="Judge only messages of at least this size, such as 1M.")
    ] = "0",
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write an HTML page with a plot.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Compare the bandwidth of two results, size by size. A regression exits 1.

    Each is an rccl-tests log or result file, an evidence folder, or the JSON of judge, build
    or verify. - is standard input.

    \b
    Examples:
      imagebuild compare rccl-7.1.0.log rccl-7.2.0.log
      imagebuild compare last-night/ tonight/ --min-size 1M --html compare.html
    """
    from imagebuild.commands import judging

    compared = judging.compare(output.emit, a, b, tolerance=tolerance, min_size=min_size, html=html)
    document = {
        "regression": compared.error is not None,
        "tolerance": tolerance,
        "reasons": compared.failures,
        "rows": [_point_document(point) for point in compared.points],
    }
    text = [f"A: {a}", f"B: {b}", *_side_by_side(compared.points)]
    if not compared.error:  # The error has the summary in it.
        text.append(compared.summary)
    output.reply(as_json, document, text, compared.error)


def doctor(
    recipe: Annotated[
        str | None,
        Argument(metavar="[RECIPE]", help="Check the host against what this recipe needs."),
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
    from imagebuild.commands.doctor import doctor as examine_host

    with progress.shown() as emit:
        examined = examine_host(emit, recipe, image=image, settings=settings, folder=folder)
    text = output.table((each.result, each.name, each.detail) for each in examined.findings)
    findings = [
        {"name": each.name, "result": each.result, "detail": each.detail}
        for each in examined.findings
    ]
    output.reply(as_json, {"findings": findings}, text, examined.error)


def _verdict_lines(measured: Measurement) -> Iterator[str]:
    rows = [
        ("RCCL", measured.rccl_version),
        ("library", measured.rccl_path),
        ("network", measured.net),
    ]
    rows += [(run.collective or "run", _figures(run)) for run in measured.runs[:50]]
    rows += [("note", note) for note in measured.notes]
    yield "fail" if measured.reasons else "pass"
    yield from output.table(((name, text) for name, text in rows if text), "  ")


def _figures(run: RcclRun) -> str:
    figures = [f"{len(run.rows)} rows"]
    if run.ranks:
        figures.append(f"{run.ranks} ranks")
    if run.hosts > 1:
        figures.append(f"{run.hosts} nodes")
    bandwidths = {
        "peak algbw": run.peak_algbw if run.ranks == 1 else None,
        "peak busbw": run.peak_busbw,
        "average busbw": run.avg_busbw,
    }
    figures += [f"{name} {value:g} GB/s" for name, value in bandwidths.items() if value is not None]
    return ", ".join(figures)


def _side_by_side(points: Sequence[comparison.Point]) -> Iterator[str]:
    for curve in dict.fromkeys(point.curve for point in points):
        own = [point for point in points if point.curve == curve]
        peak = max(max(point.a, point.b or 0) for point in own) or 1
        yield f"\n{curve}\n{'size':>8}{'A GB/s':>10}{'B GB/s':>10}{'change':>9}"
        for point in own:
            yield _point_line(point, peak)


def _point_line(point: comparison.Point, peak: float) -> str:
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


def _point_document(point: comparison.Point) -> dict[str, object]:
    return {
        "curve": point.curve,
        "size": point.size,
        "a": point.a,
        "b": point.b,
        "judged": point.judged,
        "regressed": point.regressed,
        "change": point.change,
    }
