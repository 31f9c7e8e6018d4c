"""Reading saved measurements: rccl-tests' logs and result files, and imagebuild's own JSON.

Any of them may come from a pipe, so each is opened once and read once.
"""

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from imagebuild.checks.rccl_tests import formats, verdict
from imagebuild.errors import UsageError
from imagebuild.host import streams
from imagebuild.results.measurement import Measurement
from imagebuild.text.encoding import detect

Measurements = Mapping[str, Measurement]
"""Measurements by check name. A log or a result file holds one, whose name is empty."""

_STANDARD_INPUT = 0
_LONGEST_LINE = 1 << 16


def log_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a file, which may be gzipped or in UTF-16. `-` is standard input."""
    try:
        with _open(path) as file:
            yield from _decoded_lines(file)
    except EOFError:
        message = f"cannot read {path}: the gzip data is cut short"
        raise UsageError(message, remedy="Copy or compress the file again.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        # Do not pass gzip's message on: it may quote bytes of the file.
        cause = "CRC check failed" if "CRC" in str(error) else "it does not decompress"
        message = f"cannot read {path}: the gzip data is corrupt ({cause})"
        raise UsageError(message, remedy="Copy or compress the file again.") from None
    except OSError as error:
        message = f"cannot read {path}: {error.strerror or error}"
        raise UsageError(message, remedy="Name an rccl-tests log or result file.") from None


def judge(path: Path, requirements: verdict.Requirements) -> Measurement:
    """Judge the log or result file at `path`."""
    with _errors_at(path):
        return verdict.judge(log_lines(path), requirements)


def read(path: Path) -> Measurements:
    """Read a log, a result file, the JSON of `judge` or `verify`, or an evidence folder."""
    if str(path) != "-" and path.is_dir():
        path = path / "result.json"
    with _errors_at(path):
        kind, lines = formats.detect(log_lines(path))
        if kind is not formats.Format.OTHER_JSON:
            return {"": verdict.judge(lines)}
        text = formats.whole_text(lines)
    try:
        return _of_document(json.loads(text))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        remedy = "Give a log, a result file, an evidence folder, or the JSON of judge or verify."
        raise UsageError(f"{path} is not a result that imagebuild wrote", remedy=remedy) from None


def read_both(a: Path, b: Path) -> tuple[Measurements, Measurements]:
    """Read two results. If both paths lead to one file or pipe, it is read only once."""
    try:
        is_same = os.path.samestat(_status(a), _status(b))
    except OSError:  # reading will say what is wrong with the path
        is_same = False
    first = read(a)
    second = first if is_same else read(b)
    return first, second


def _of_document(document: Any) -> Measurements:
    if "rows" in document:
        return {"": _measurement(document)}
    recipes = document["recipes"]
    found = {}
    for recipe in recipes:
        prefix = f"{recipe['name']}/" if len(recipes) > 1 else ""
        for check in recipe["checks"]:
            if check.get("measurement"):
                found[prefix + check["name"]] = _measurement(check["measurement"])
    return found


def _measurement(document: Any) -> Measurement:
    """Read one measurement, and raise ValueError for values that a comparison cannot use."""
    from pydantic import TypeAdapter  # It is slow to import, and a log does not need it.

    measured = TypeAdapter(Measurement).validate_python(document)
    for row in measured.rows:
        if not (0 <= row.size < 1 << 64 and 0 <= row.run < len(measured.runs)):
            raise ValueError("a row is out of range")
    return measured


@contextmanager
def _errors_at(path: Path) -> Iterator[None]:
    """Add `path` to each error, because the judge sees only lines and cannot name the file."""
    try:
        yield
    except UsageError as error:
        raise UsageError.of(replace(each, where=str(path)) for each in error.problems) from None


def _status(path: Path) -> os.stat_result:
    return os.fstat(_STANDARD_INPUT) if str(path) == "-" else path.stat()


def _open(path: Path) -> io.BufferedReader:
    # /dev/stdin would not do: it cannot be opened if standard input is a socket.
    return os.fdopen(os.dup(_STANDARD_INPUT), "rb") if str(path) == "-" else path.open("rb")


def _decoded_lines(file: io.BufferedIOBase) -> Iterator[str]:
    """Yield lines of plain or gzipped text. A line that is very long comes in pieces."""
    start = file.read(4)  # Not peek(), which may return fewer bytes from a pipe.
    if start.startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=_rewound(start, file))
        start = file.read(4)
    encoding, mark = detect(start)
    # Without a byte-order mark that is a guess, and a log may begin with binary noise.
    if not mark and start.count(0) not in (2, 3):
        encoding = "utf-8"
    content = _rewound(start.removeprefix(mark), file)
    with io.TextIOWrapper(content, encoding, errors="replace") as text:
        while line := text.readline(_LONGEST_LINE):
            yield line


def _rewound(start: bytes, rest: io.BufferedIOBase) -> io.BufferedReader:
    """Return a file with the bytes that were already taken from `rest`, and then its others."""
    return streams.reader(chain([start], iter(rest.read1, b"")))
