"""Results that people keep: rccl-tests logs, and imagebuild's own JSON."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from imagebuild import disk
from imagebuild.core.rccl_tests import verdict
from imagebuild.core.reports import documents
from imagebuild.errors import UsageError
from imagebuild.model.measurement import Measurement

MAX_JSON_BYTES = 64 << 20


def log_lines(path: Path) -> Iterator[str]:
    """`-` is standard input."""
    try:
        yield from disk.lines(Path("/dev/stdin") if str(path) == "-" else path)
    except (OSError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(
            f"cannot read {path}: {reason}", remedy="Name an rccl-tests log."
        ) from None


def read(path: Path) -> Mapping[str, Measurement]:
    """From a log, from `judge --json` or `verify --json`, or from an evidence folder."""
    path = path / "result.json" if path.is_dir() else path
    if not next(log_lines(path), "").lstrip().startswith("{"):
        return {"": verdict.judge(log_lines(path))}
    if path.stat().st_size > MAX_JSON_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_JSON_BYTES >> 20} MiB")
    try:
        document = json.loads("".join(log_lines(path)))
        if "rows" in document:
            return {"": documents.measurement_from(document)}
        recipes = document["recipes"]
        return {
            f"{recipe['name']}/" * (len(recipes) > 1) + check["name"]: documents.measurement_from(
                found
            )
            for recipe in recipes
            for check in recipe["checks"]
            if (found := check.get("measurement"))
        }
    except (LookupError, TypeError, ValueError):
        remedy = "Give a log, an evidence folder, or the JSON of judge, build or verify."
        raise UsageError(f"{path} is not a result that imagebuild wrote", remedy=remedy) from None
