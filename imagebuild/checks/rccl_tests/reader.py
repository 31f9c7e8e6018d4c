"""Reading a log in one pass and in bounded memory, even with other output mixed into its lines."""

import re
from collections.abc import Iterable

from imagebuild.checks.rccl_tests import hardware, table
from imagebuild.checks.rccl_tests.messages import Messages
from imagebuild.checks.rccl_tests.ranks import RANKS_THAT_FIT
from imagebuild.checks.rccl_tests.rows import RawRow
from imagebuild.checks.rccl_tests.run import PARAMETERS, RunSoFar
from imagebuild.errors import UsageError
from imagebuild.text.excerpt import without_colour

MAX_RUNS = 10_000
MAX_ROWS = 50_000
"""The most rows to report. Further rows are still judged."""

_STARTING = re.compile(r"#\s*Collective test starting:\s*(\w+?)(?:_perf)?\s*$")
_REDUCING = re.compile(r"#\s*Reducing maxBytes to (\d{1,19})")
_RANK = re.compile(
    r"#\s+Rank\s+(?P<rank>\d{1,6})\s+(?:Group\s+(?P<group>\d{1,9}))?"
    r"(?:.*?\bon\s+(?P<host>\S+)\s+device(?:\s+\d+ \[[\w:.]+\] (?P<gpu>[\w /-]{1,60})\s*$)?)?"
)
_REPORT_ENV = re.compile(r'"env"\s*:\s*\[|(?:^|",)\s*"[\w%.-]+=|"\],\s*"[rn]ccl_version"')
_PLACEMENT = re.compile(r"out-of-place|in-place")
_OUT_OF_BOUNDS = re.compile(r"#\s*Out of bounds values\s*:\s*(\d{1,19})\s+(\w+)")
_AVERAGE = re.compile(
    r"#\s*Avg bus bandwidth\s*:\s*(-?(?:nan|inf|\d+\.?\d*(?:e[-+]?\d+)?))\s*(\w*)"
)


class Reader:
    """The runs and messages of a log. Creating it reads all of `lines`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.messages = Messages()
        self.runs = [RunSoFar()]
        self._prefix = re.compile("")
        self._label = ""
        self._placements: list[str] = []
        self._cells: list[str] = []
        self._row_count = 0
        for line in lines:
            self._read(without_colour(line) if "\x1b" in line else line)
        self._end_row()
        self.runs = [run for run in self.runs if run.has_begun]
        for run in self.runs:
            run.ranks = run.roll.count(run.per_process)

    def _read(self, line: str) -> None:
        if '"' in line and _REPORT_ENV.search(line):
            return  # This is the environment of a JSON report. It may hold secrets.
        run = self.runs[-1]
        info = line.find(" NCCL INFO ")
        if info >= 0:
            self.messages.read_info(line)
            if "#" in line and (rank := _RANK.search(line[:2000])):
                self._read_rank(rank)
            starts_row = run.columns is not None and run.columns.start.search(line, 0, info)
            if not (self._cells or starts_row):
                return
        else:
            line = line[:2000]
            self.messages.read(line)
            if run.roll.groups and not run.columns and line.rstrip().endswith("..."):
                run.roll.is_shortened = run.per_process > RANKS_THAT_FIT
            if "#" in line and self._read_comment(line):
                return
        self._read_cells(line)

    def _read_comment(self, line: str) -> bool:
        """Read a line that has a `#`. Return whether it is one of rccl-tests' own comments."""
        run = self.runs[-1]
        if found := _STARTING.search(line):
            self._begin(run.has_begun).collective = found[1]
        elif found := PARAMETERS.search(line):
            run = self._begin(bool(run.parameters or run.columns or run.out_of_bounds))
            run.parameters = found.groupdict()
            self._learn_prefix(line[: found.start()])
        elif found := _REDUCING.search(line):
            run.reduced_max = int(found[1])
        elif found := _RANK.search(line):
            self._read_rank(found)
        elif found := table.HEADER.search(line):
            if columns := table.Columns.of(found[1].split(), self._placements):
                self._begin(run.out_of_bounds is not None).columns = columns
        elif found := _OUT_OF_BOUNDS.search(line):
            self._begin(run.out_of_bounds is not None).out_of_bounds = (int(found[1]), found[2])
        elif found := _AVERAGE.search(line):
            run.average = (float(found[1]), found[2])
        elif found := _PLACEMENT.search(line):
            self._placements = _PLACEMENT.findall(line)
        return found is not None

    def _read_rank(self, found: re.Match[str]) -> None:
        run = self.runs[-1]
        rank = int(found["rank"])
        run.ranks = max(run.ranks, rank + 1)
        run.roll.groups[rank] = int(found["group"] or 0)
        if found["host"] and len(run.hosts) < run.ranks:
            run.hosts.add(found["host"])
        if (model := hardware.model(found["gpu"] or "")) and len(run.gpu_models) < run.ranks:
            run.gpu_models.add(model)

    def _begin(self, another: bool) -> RunSoFar:
        """Finish the open row, start a new run if `another`, and return the current run."""
        self._end_row()
        if another:
            if len(self.runs) == MAX_RUNS:
                message = f"the log has more runs than the limit of {MAX_RUNS:,}"
                raise UsageError(message, remedy="Split it.")
            self.runs.append(RunSoFar())
        return self.runs[-1]

    def _learn_prefix(self, prefix: str) -> None:
        """Remember the prefix that a launcher or a CI system adds, to strip it from the rows."""
        shape = re.sub(r"\d+", r"\\d+", re.escape(prefix[:200].strip())).replace("\\ ", r"\s*")
        self._prefix = re.compile(r"\s*" + re.sub(r"(\\s\*)+", r"\\s*", shape))
        label = re.search(r"\d+: $", prefix)  # srun --label
        self._label = label[0] if label else ""

    def _read_cells(self, line: str) -> None:
        run = self.runs[-1]
        if run.columns is None:
            return
        prefix = self._prefix.match(line)
        text = line[prefix.end() :] if prefix else line
        names = run.columns.names
        cells = []
        if head := run.columns.start.search(text):
            cells = table.cells_of(text[head.start() :], run.hosts, self._label, 0, names)
        if len(cells) >= 3:
            self._end_row()
            self._cells = cells
        elif self._cells:
            self._cells += table.cells_of(text, run.hosts, self._label, len(self._cells), names)
        if self._cells and (row := run.columns.row(self._cells)):
            self._add(row)

    def _add(self, row: RawRow) -> None:
        self.runs[-1].add(row, keep=self._row_count < MAX_ROWS)
        self._row_count += 1
        self._cells = []

    def _end_row(self) -> None:
        """Count a row that was left unfinished, and report the result groups that it has."""
        run = self.runs[-1]
        if self._cells and run.columns:
            run.broken_rows += 1
            if row := run.columns.partial_row(self._cells):
                self._add(row)
        self._cells = []
