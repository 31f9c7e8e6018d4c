"""Reading a result file: a JSON array, JSON lines, a report or CSV, or several of one kind."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator

from imagebuild.checks.rccl_tests import fields, formats, report
from imagebuild.checks.rccl_tests.fields import Damaged, Fields
from imagebuild.checks.rccl_tests.messages import Messages
from imagebuild.checks.rccl_tests.reader import MAX_ROWS, MAX_RUNS
from imagebuild.checks.rccl_tests.records import RecordedRun, ResultLine
from imagebuild.checks.rccl_tests.run import RunSoFar

MAX_RECORDS = 250_000
"""A record is a JSON object or a line of CSV."""

_MAX_TITLE_CELLS = 4
_BARE_NAN = re.compile(r'(?<=":) ?(-?(?:nan|inf))(?=\s*[,}])')
_SPACE = re.compile(r"\s*")


class ResultFile:
    """The runs of a result file. If it is damaged, `messages` says so."""

    def __init__(self, lines: Iterable[str], kind: formats.Format) -> None:
        self.messages = Messages()
        self.runs: list[RunSoFar] = []
        self._rows = 0
        text = formats.whole_text(lines)
        is_csv = kind is formats.Format.CSV
        if text.count("\n" if is_csv else "{") > MAX_RECORDS:
            raise formats.too_large(f"{MAX_RECORDS:,} records")
        try:
            records = _csv_records(text, self.messages) if is_csv else _json_objects(text)
            for place, found in records:
                self._read(place, found)
        except Damaged as damage:
            self.messages.failures[f"the result file is cut short or damaged: {damage}"] = None

    def _read(self, place: str, found: Fields) -> None:
        is_report = report.is_report(found)
        try:
            if is_report:
                self._begin(report.read(found, self.messages, MAX_ROWS - self._rows))
                self._rows += len(self.runs[-1].rows)
            else:
                self._add(ResultLine.of(found))
        except Damaged as damage:
            raise Damaged(f"in {'the report' if is_report else place}, {damage}") from None

    def _add(self, record: ResultLine) -> None:
        run = self.runs[-1] if self.runs else None
        if not isinstance(run, RecordedRun) or run.subject != record.subject:
            run = RecordedRun(subject=record.subject)
            run.notes.append("completeness is unknown: this file has no parameters and no footer")
            self._begin(run)
        run.add_record(record, keep=self._rows < MAX_ROWS)
        self._rows += 1

    def _begin(self, run: RunSoFar) -> None:
        if len(self.runs) == MAX_RUNS:
            raise formats.too_large(f"{MAX_RUNS:,} runs")
        self.runs.append(run)


def _json_objects(text: str) -> Iterator[tuple[str, Fields]]:
    """Yield each record or report with its place, whether it stands alone or in an array."""
    number = 0
    for value in _json_values(text):
        items = value if isinstance(value, list) else [value]
        for found in items:
            number += 1
            if not isinstance(found, dict):
                raise Damaged(f"record {number} is not a JSON object")
            yield f"record {number}", found


def _json_values(text: str) -> Iterator[object]:
    text = _BARE_NAN.sub(r'"\1"', text).rstrip()  # C prints them bare, which JSON does not allow
    decoder = json.JSONDecoder(object_pairs_hook=fields.of_pairs)
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise Damaged(f"it is not valid JSON at {place}") from None
        except (RecursionError, ValueError):
            raise Damaged(
                "its JSON is nested too deeply, or has a number that is too long"
            ) from None
        yield value


def _csv_records(text: str, messages: Messages) -> Iterator[tuple[str, Fields]]:
    """Yield each line with its place, under the names of the last header before it."""
    delimiter = formats.csv_delimiter(text) or ","
    stream = io.StringIO(text, newline=None)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    awaits_record = False
    try:
        for line in reader:
            cells = [cell.strip() for cell in line]
            if "busbw" in map(str.lower, cells) and not awaits_record:
                header = [cell.lower() for cell in _without_padding(cells, 0)]
                awaits_record = True
            elif not header and sum(map(bool, cells)) <= _MAX_TITLE_CELLS:
                messages.read(" ".join(cells)[:2000])  # It may be no title, but a failure's report.
            elif any(cells):
                place = f"line {reader.line_num}"
                if delimiter == ";":  # Spreadsheets use it where the comma is the decimal mark.
                    cells = [cell.replace(",", ".") for cell in cells]
                yield place, _fields_of_line(cells, header, place)
                awaits_record = False
    except csv.Error:
        raise Damaged(f"it is not valid CSV at line {reader.line_num}") from None
    if awaits_record:
        raise Damaged("no record follows its header")


def _fields_of_line(cells: list[str], header: list[str], place: str) -> Fields:
    if not header:
        raise Damaged(f"{place} has a record before any header")
    # MPI builds write the number of nodes before the ranks, and leave it out of the header.
    if len(cells) > len(header) and "ranks" in header and "nodes" not in header:
        at = header.index("ranks")
        header = [*header[:at], "nodes", *header[at:]]
    cells = _without_padding(cells, len(header))
    if len(cells) != len(header):
        raise Damaged(f"{place} has {len(cells)} fields, and its header has {len(header)}")
    return fields.of_pairs(pair for pair in zip(header, cells, strict=True) if pair[0])


def _without_padding(cells: list[str], width: int) -> list[str]:
    """Drop the empty cells past `width`, with which a spreadsheet makes all lines equally long."""
    filled = max((number for number, cell in enumerate(cells, 1) if cell), default=0)
    return cells[: max(filled, width)]
