"""The records that `-Z json` and `-Z csv` write: one for each size and placement, and no more."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from imagebuild.checks.rccl_tests import fields
from imagebuild.checks.rccl_tests.fields import Damaged, Fields
from imagebuild.checks.rccl_tests.rows import RawRow, RawTiming
from imagebuild.checks.rccl_tests.run import RunSoFar

_PROGRAM_NAMES = {
    "allreduce": "all_reduce",
    "allreducebias": "all_reduce_bias",
    "allgather": "all_gather",
    "reducescatter": "reduce_scatter",
}
"""The collectives whose name in a log is not just the record's name in lower case."""
_PLACEMENTS = {"0": "out-of-place", "false": "out-of-place", "1": "in-place", "true": "in-place"}


@dataclass(frozen=True)
class Subject:
    """What a record measured. Consecutive records with the same subject form one run."""

    collective: str | None
    ranks: int
    nodes: int


@dataclass(frozen=True)
class ResultLine:
    subject: Subject
    cycle: int
    row: RawRow

    @classmethod
    def of(cls, found: Fields) -> "ResultLine":
        """Read one JSON object or one CSV line. Raise Damaged if it is not a valid record."""
        placement = _PLACEMENTS.get(str(fields.required(found, "inplace")).lower())
        if placement is None:
            raise Damaged("'inplace' is neither 0 nor 1")
        timing = RawTiming(
            placement,
            fields.number(found, "time"),
            fields.number(found, "algbw"),
            fields.number(found, "busbw"),
            fields.wrong_values(found, "#wrong" if "#wrong" in found else "wrong"),
        )
        size = fields.integer(found, "size")
        type_name = fields.word(found, "type")
        redop = fields.word(found, "redop") if found.get("redop") else None
        cycle = fields.integer(found, "numcycle") if "numcycle" in found else 0
        return cls(_subject(found), cycle, RawRow(size, None, type_name, redop, None, (timing,)))


@dataclass
class RecordedRun(RunSoFar):
    """A run that has no parameters and no footer, so only its records can show a gap."""

    subject: Subject = Subject(None, 0, 0)
    _sweeps: Counter[tuple[int, str, str | None]] = field(default_factory=Counter)
    """The number of records for each cycle, type and operation."""
    _sizes_seen: dict[str, Counter[int]] = field(default_factory=dict)
    """For each placement, the number of records of each size."""

    def __post_init__(self) -> None:
        self.collective = self.subject.collective
        self.ranks = self.subject.ranks

    @property
    def host_count(self) -> int:
        return self.subject.nodes

    def add_record(self, record: ResultLine, *, keep: bool) -> None:
        """Judge one record, and with `keep` also hold its row for the report."""
        row = record.row
        self.add(row, keep=keep)
        self._sweeps[record.cycle, row.type, row.redop] += 1
        self._sizes_seen.setdefault(row.timings[0].placement, Counter())[row.size] += 1

    def reasons(self) -> Iterator[str]:
        yield from self._row_faults()
        if len(self._sizes_seen) == 2:
            one, other = self._sizes_seen.values()
            if unpaired := (one - other) + (other - one):
                yield f"incomplete: size {min(unpaired)} has only one of its two placements"
        if len(set(self._sweeps.values())) > 1:
            yield "incomplete: some types, operations or cycles have fewer records than others"
        if not (self._peak_algbw if self.is_alone else self._peak_busbw):
            yield "the bandwidth is zero"


def _subject(found: Fields) -> Subject:
    name = fields.word(found, "collective" if "collective" in found else "name").lower()
    if "gpus" in found:  # a build without MPI
        ranks = fields.integer(found, "gpus", least=1)
        nodes = 1
    else:  # the file's "ranks" are MPI processes, and each may drive several GPUs
        processes = fields.integer(found, "ranks", least=1)
        ranks = processes * fields.integer(found, "gpusperrank", least=1)
        nodes = fields.integer(found, "nodes") if "nodes" in found else 0
    return Subject(_PROGRAM_NAMES.get(name, name), ranks, nodes)
