"""Rows of the result table. A row is printed in pieces, and other output may land between them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from imagebuild.model.measurement import Row, Timing

HEADER = re.compile(r"#\s+size\s+count\s+type\s+(.*)")
ROW = re.compile(r"(?<![\w.,])(\d{1,19})\s+(\d{1,19})\s+(?=[a-z])")

_NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|(?i:nan|inf))\*?"
_CELL = re.compile(rf"{_NUMBER}|N/A")
_REDOP = re.compile(r"sum|prod|max|min|avg|mulsum|none")
_TYPE = re.compile(r"u?int\d*|b?float\d*|half|double|char|bf\d+|fp?8\w*|fp\d+")
_MESSAGE = re.compile(r":\d+:\d+ \[\d+\] ")
_TAG = re.compile(r"\[[^\s\]]*\d\]<std\w+>:|\[\d+\] ")


@dataclass(frozen=True)
class Columns:
    """A table's layout, as its header gives it."""

    has_root: bool
    groups: tuple[tuple[str, ...], ...]
    placements: tuple[str, ...]

    @classmethod
    def of(cls, names: Sequence[str], placements: Sequence[str]) -> "Columns | None":
        groups = re.findall(r"(?:cpu)?time\b.*?(?:#wrong|error)", " ".join(names))
        split = tuple(tuple(group.replace("cputime", "time").split()) for group in groups)
        if not split or not all("algbw" in group and "busbw" in group for group in split):
            return None
        if len(placements) != len(split):
            placements = ["out-of-place", "in-place", *["other"] * len(split)][: len(split)]
        return cls("root" in names, split, tuple(placements))

    @property
    def counts_wrong_values(self) -> bool:
        return self.groups[0][-1] == "#wrong"

    def row(self, cells: Sequence[str]) -> Row | None:
        """None until there are enough cells. What follows the last result group is passed over."""
        rest = list(cells[3:])
        # The header may name a redop that the rows leave blank.
        redop = rest.pop(0) if rest and _REDOP.fullmatch(rest[0]) else None
        if len(rest) < self.has_root + sum(map(len, self.groups)):
            return None
        root = rest.pop(0) if self.has_root else ""
        timings = []
        for placement, names in zip(self.placements, self.groups, strict=True):
            group = {name: rest.pop(0) for name in names}
            check = group[names[-1]]
            wrong = None if check == "N/A" else float("inf") if "*" in check else _number(check)
            numbers = (_number(group[name]) for name in ("time", "algbw", "busbw"))
            timings.append(Timing(placement, next(numbers), next(numbers), next(numbers), wrong))
        number = int(root) if re.fullmatch(r"-?\d{1,9}", root) else None
        return Row(int(cells[0]), int(cells[1]), cells[2], redop, number, tuple(timings))


def cells_of(text: str, hosts: Collection[str], label: str, taken: int) -> list[str]:
    """The cells that `text` begins with, for a row that has `taken` already.

    `label` is what the launcher puts before the first rank's output, also in the middle of a line.
    """
    if message := _MESSAGE.search(text):
        text = _before_host(text[: message.start()], hosts)
    text = _TAG.sub(" ", text.replace(label, " ") if label else text)
    cells: list[str] = []
    for word in text.split():
        position = taken + len(cells)
        kinds = [_TYPE] if position == 2 else [_REDOP, _CELL] if position == 3 else [_CELL]
        if any(kind.fullmatch(word) for kind in kinds):
            cells.append(word)
            continue
        # Another program's line, run into the cell.
        if "[" in word and any(kind.fullmatch(start := word.partition("[")[0]) for kind in kinds):
            cells.append(start)
        break
    return cells


def _before_host(text: str, hosts: Collection[str]) -> str:
    """No space parts a host's name from the cell before it, and the name may begin with a digit."""
    name = re.search(r"[\w./-]*$", text[-300:])
    word = name[0] if name else ""
    known = (word[at:] for at in range(len(word)) if word[at:] in hosts)
    if host := next(known, None):
        return text.removesuffix(host)
    cell = _CELL.match(word) or _REDOP.match(word)
    return text.removesuffix(word) + (cell[0] if cell else "")


def _number(cell: str) -> float:
    return float("nan") if cell == "N/A" else float(cell.rstrip("*"))
