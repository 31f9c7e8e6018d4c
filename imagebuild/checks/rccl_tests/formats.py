"""Telling a log from a result file by how it begins, without reading it twice."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import chain

from imagebuild.errors import UsageError

MAX_BYTES = 64 << 20
MAX_LINES = 5_000_000

_HEAD = 1 << 16
_JSON_START = re.compile(r"\{|\[\s*\{")
_OWN_KEY = re.compile(r'"(?:schema|recipes|verdict)"\s*:')
_RESULT_KEY = re.compile(
    r'"(?:numCycle|gpusPerRank|inPlace|busBw|start_time|args|env|minimum_bytes|bus_bw)"\s*:'
)
_PARAMETER_LINE = re.compile(r'(?m)^[^"\n]*#\s?nThread')
_MAX_TITLE_LINES = 20
_DELIMITERS = ",;\t"


class Format(Enum):
    LOG = "log"
    CSV = "CSV"
    JSON = "JSON"
    OTHER_JSON = "JSON that rccl-tests did not write"


def detect(lines: Iterable[str]) -> tuple[Format, Iterator[str]]:
    """Return the format of a text, and all of its lines, including those that were looked at."""
    rest = iter(lines)
    head: list[str] = []
    length = 0
    for line in rest:
        head.append(line)
        length += len(line) + 1
        if length > _HEAD:
            break
    return _format_of("".join(head).lstrip("\ufeff").lstrip()), chain(head, rest)


def whole_text(lines: Iterable[str]) -> str:
    """Join the lines of a result file, and stop as soon as it is past a limit."""
    kept: list[str] = []
    length = 0
    for line in lines:
        kept.append(line)
        length += len(line)
        if length > MAX_BYTES:
            raise too_large(f"{MAX_BYTES >> 20} MiB")
        if len(kept) > MAX_LINES:
            raise too_large(f"{MAX_LINES:,} lines")
    return "".join(kept).lstrip("\ufeff")


def too_large(limit: str) -> UsageError:
    """Make the error for a result file that is past `limit`."""
    return UsageError(
        f"the result file is larger than the limit of {limit}",
        remedy="Split it, or give the run's log, which may be of any size.",
    )


def csv_delimiter(text: str) -> str | None:
    """Return what separates the names of a CSV header, if one of the first lines is such."""
    for line in text.lstrip()[:_HEAD].lower().splitlines()[: _MAX_TITLE_LINES + 1]:
        for delimiter in _DELIMITERS:
            if {"size", "busbw"} <= {cell.strip(' "') for cell in line.split(delimiter)}:
                return delimiter
    return None


def _format_of(head: str) -> Format:
    # A launcher may print JSON of its own before the run begins.
    if _PARAMETER_LINE.search(head):
        return Format.LOG
    if not _JSON_START.match(head):
        return Format.CSV if csv_delimiter(head) else Format.LOG
    if _RESULT_KEY.search(head) and not _OWN_KEY.search(head):
        return Format.JSON
    return Format.OTHER_JSON if head.startswith("{") else Format.LOG
