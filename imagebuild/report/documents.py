"""Results as JSON documents. The keys are a public contract: add new ones, but change none."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from imagebuild.pin_types import PinChange
from imagebuild.results.measurement import Measurement, RcclRun, Row, Timing
from imagebuild.results.recipe_result import CheckResult, RecipeResult, StepResult

SCHEMA_VERSION = 1

Document = dict[str, object]


def run(results: Iterable[RecipeResult]) -> Document:
    """Return the document that describes a whole run."""
    return {"schema": SCHEMA_VERSION, "recipes": [_recipe(result) for result in results]}


def measurement(measured: Measurement) -> Document:
    """Return the document that describes one judged rccl-tests log or result file."""
    runs = measured.runs
    rows = []
    for number, rccl_run in enumerate(runs):
        rows += [_row(row, number) for row in rccl_run.rows]
    return {
        "verdict": "fail" if measured.reasons else "pass",
        "reasons": measured.reasons,
        "causes": measured.causes,
        "notes": measured.notes,
        "avg_busbw": measured.avg_busbw,
        "peak_busbw": _highest(each.peak_busbw for each in runs),
        "peak_algbw": _highest(each.peak_algbw for each in runs),
        "net": measured.net,
        "rccl_version": measured.rccl_version,
        "rccl_path": measured.rccl_path,
        "runs": [_rccl_run(each) for each in runs],
        "rows": rows,
    }


def measurement_from(document: Mapping[str, Any]) -> Measurement:
    """Read a document that `measurement` wrote.

    Raise LookupError, TypeError or ValueError for any other document.
    """
    rows_by_run: list[list[Row]] = [[] for _ in document["runs"]]
    for row in document["rows"]:
        rows_by_run[row["run"]].append(_row_from(row))
    runs = tuple(
        _rccl_run_from(rccl_run, rows)
        for rccl_run, rows in zip(document["runs"], rows_by_run, strict=True)
    )
    return Measurement(runs, tuple(document["reasons"]), rccl_version=document["rccl_version"])


def _recipe(result: RecipeResult) -> Document:
    release = result.release
    return {
        "name": result.name,
        "status": "failed" if result.error else "ok",
        "key": result.key,
        "image": result.image,
        "repository": result.repository,
        "digest": result.digest,
        "output": str(result.output) if result.output else None,
        "tags": release.tags if release else [],
        "immutable_tag": release.immutable_tag if release else None,
        "previous": dict(release.previous) if release else {},
        "withdrew": release.withdrew if release else None,
        "published": bool(release and release.changed),
        "allowed_skips": release.allowed_skips if release else [],
        "steps": [_step(step) for step in result.steps],
        "checks": [_check(check) for check in result.checks],
        "notes": result.notes,
        "moved": [_pin_change(change) for change in result.moved],
        "error": result.error.as_document() if result.error else None,
    }


def _step(step: StepResult) -> Document:
    return {
        "name": step.name,
        "key": step.key,
        "action": step.action,
        "reason": step.reason,
        "began": step.began,
        "seconds": step.seconds,
        "log": str(step.log) if step.log else None,
        "compiles": step.compiles,
        "identical": step.identical,
        "differing_files": list(step.differing_files),
    }


def _check(check: CheckResult) -> Document:
    return {
        "name": check.name,
        "tier": check.tier,
        "result": check.result,
        "detail": check.detail,
        "component": check.component,
        "began": check.began,
        "seconds": check.seconds,
        "log": str(check.log) if check.log else None,
        "measurement": measurement(check.measurement) if check.measurement else None,
    }


def _pin_change(change: PinChange) -> Document:
    return {
        "name": change.name,
        "subject": change.subject,
        "before": change.before,
        "after": change.after,
    }


def _rccl_run(rccl_run: RcclRun) -> Document:
    return {
        "collective": rccl_run.collective,
        "ranks": rccl_run.ranks,
        "hosts": rccl_run.hosts,
        "peak_algbw": rccl_run.peak_algbw,
        "peak_busbw": rccl_run.peak_busbw,
        "avg_busbw": rccl_run.avg_busbw,
    }


def _rccl_run_from(document: Mapping[str, Any], rows: Iterable[Row]) -> RcclRun:
    return RcclRun(
        collective=document["collective"],
        ranks=document["ranks"],
        hosts=document["hosts"],
        rows=tuple(rows),
        peak_algbw=document["peak_algbw"],
        peak_busbw=document["peak_busbw"],
        avg_busbw=document["avg_busbw"],
    )


def _row(row: Row, run_number: int) -> Document:
    return {
        "run": run_number,
        "size": row.size,
        "count": row.count,
        "type": row.type,
        "redop": row.redop,
        "root": row.root,
        "results": [_timing(timing) for timing in row.timings],
    }


def _row_from(document: Mapping[str, Any]) -> Row:
    return Row(
        size=int(document["size"]),
        count=document["count"],
        type=document["type"],
        redop=document["redop"],
        root=document["root"],
        timings=tuple(_timing_from(timing) for timing in document["results"]),
    )


def _timing(timing: Timing) -> Document:
    return {
        "placement": timing.placement,
        "time_us": _finite_or_none(timing.time_us),
        "algbw": _finite_or_none(timing.algbw),
        "busbw": _finite_or_none(timing.busbw),
        "wrong": _finite_or_none(timing.wrong),
    }


def _timing_from(document: Mapping[str, Any]) -> Timing:
    return Timing(
        placement=document["placement"],
        time_us=_float_or_nan(document["time_us"]),
        algbw=_float_or_nan(document["algbw"]),
        busbw=_float_or_nan(document["busbw"]),
        wrong=document["wrong"],
    )


def _highest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _finite_or_none(value: float | None) -> float | None:
    """Replace NaN and infinity, which JSON cannot express, with None."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _float_or_nan(value: float | None) -> float:
    return math.nan if value is None else float(value)
