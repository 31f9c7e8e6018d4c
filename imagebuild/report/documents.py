"""Results as JSON documents. Keys are a public contract: add to them, and change none."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from typing import Any

from imagebuild.results.measurement import Measurement, RcclRun, Row, Timing
from imagebuild.results.recipe_result import CheckResult, RecipeResult, StepResult

SCHEMA_VERSION = 1

Document = dict[str, object]


def run(results: Iterable[RecipeResult]) -> Document:
    return {"schema": SCHEMA_VERSION, "recipes": [_recipe(result) for result in results]}


def measurement(measured: Measurement) -> Document:
    runs = measured.runs
    return {
        "verdict": "fail" if measured.reasons else "pass",
        "reasons": measured.reasons,
        "causes": measured.causes,
        "notes": measured.notes,
        "avg_busbw": measured.avg_busbw,
        "peak_busbw": max((r.peak_busbw for r in runs if r.peak_busbw is not None), default=None),
        "peak_algbw": max((r.peak_algbw for r in runs if r.peak_algbw is not None), default=None),
        "net": measured.net,
        "rccl_version": measured.rccl_version,
        "rccl_path": measured.rccl_path,
        "runs": [{k: v for k, v in vars(each).items() if k != "rows"} for each in runs],
        "rows": [_row(row, number) for number, each in enumerate(runs) for row in each.rows],
    }


def measurement_from(document: Mapping[str, Any]) -> Measurement:
    """The reverse of `measurement`. Raises LookupError, TypeError or ValueError for all else."""
    rows: list[list[Row]] = [[] for _ in document["runs"]]
    for row in document["rows"]:
        timings = tuple(
            Timing(
                t["placement"],
                _number(t["time_us"]),
                _number(t["algbw"]),
                _number(t["busbw"]),
                t["wrong"],
            )
            for t in row["results"]
        )
        made = Row(int(row["size"]), row["count"], row["type"], row["redop"], row["root"], timings)
        rows[row["run"]].append(made)
    names = [field.name for field in fields(RcclRun) if field.name != "rows"]
    runs = tuple(
        RcclRun(**{name: run[name] for name in names}, rows=tuple(own))
        for run, own in zip(document["runs"], rows, strict=True)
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
        "tags": release.tags if release else [],
        "immutable_tag": release.immutable_tag if release else None,
        "published": bool(release and release.changed),
        "allowed_skips": release.allowed_skips if release else [],
        "steps": [_task(step) for step in result.steps],
        "checks": [_task(check) for check in result.checks],
        "notes": result.notes,
        "moved": [asdict(move) for move in result.moved],
        "error": result.error and result.error.as_document(),
    }


def _task(result: StepResult | CheckResult) -> Document:
    document = {**vars(result), "log": result.log and str(result.log)}
    if isinstance(result, CheckResult) and result.measurement:
        document["measurement"] = measurement(result.measurement)
    return document


def _row(row: Row, run: int) -> Document:
    results = [{k: _finite(v) for k, v in asdict(timing).items()} for timing in row.timings]
    head = {"size": row.size, "count": row.count, "type": row.type, "redop": row.redop}
    return {"run": run, **head, "root": row.root, "results": results}


def _finite(value: object) -> object:
    """JSON has no nan."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)
