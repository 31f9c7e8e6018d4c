"""`imagebuild judge`."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from imagebuild.checks.rccl_tests.verdict import Requirements
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Argument, Option, Request, StrPath, Texts, texts
from imagebuild.errors import CheckError
from imagebuild.report import measurements
from imagebuild.results.measurement import Measurement, RcclRun
from imagebuild.text.table import table

_RUNS_SHOWN = 50


@dataclass(frozen=True)
class JudgeRequest(Request):
    """A fail exits 5.

    Examples:
      imagebuild judge all_reduce.log
      imagebuild judge results.csv.gz
      all_reduce_perf -b 8 -e 1G -f 2 -g 8 | imagebuild judge - --min-busbw 300
    """

    log: Annotated[
        StrPath, Argument("An rccl-tests log or result file, or - for standard input.", "LOG")
    ]
    _: KW_ONLY
    net: Annotated[Texts, Option("Fail unless every rank used one of these networks.", "NAME")] = (
        None
    )
    min_busbw: Annotated[
        float, Option("Fail if the peak bus bandwidth is below this.", "GB/S", 0)
    ] = 0


def run(request: JudgeRequest, caller: Caller) -> Answer[Measurement]:
    requirements = Requirements(request.min_busbw, tuple(texts(request.net)))
    measured = measurements.judge(Path(request.log), requirements)
    error = None
    if measured.reasons:
        causes = " ".join(f"Likely cause: {cause}." for cause in measured.causes) or None
        error = CheckError(
            "the run fails", where=request.log, details=measured.reasons, remedy=causes
        )
    return Answer(measured, _lines(measured), error)


def _lines(measured: Measurement) -> Iterator[str]:
    facts = [
        ("RCCL", measured.rccl_version),
        ("library", measured.rccl_path),
        ("network", measured.net),
    ]
    for each, rows in measured.by_run()[:_RUNS_SHOWN]:
        facts.append((each.collective or "run", _figures(each, len(rows))))
    facts += [("note", note) for note in measured.notes]
    yield measured.verdict
    yield from table(((name, text) for name, text in facts if text), "  ")


def _figures(run: RcclRun, rows: int) -> str:
    figures = [f"{rows} rows"]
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


judge = Command(JudgeRequest, run)
