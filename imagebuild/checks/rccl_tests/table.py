"""Rows of the result table. A row is printed in pieces, and other output may land between them."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from imagebuild.checks.rccl_tests.rows import RawRow, RawTiming

HEADER = re.compile(r"(?i)#\s+(?=.*\bsize\b)(?=.*\btype\b)(?=.*\bbusbw\b)(.*)")
ROW = re.compile(r"(?<![\w.,])(\d{1,19})\s+(\d{1,19})\s+(?=[a-z])")
"""The start of a row whose first columns are the usual ones."""

_USUAL_START = ("size", "count", "type")
_FIGURES = ("time", "algbw", "busbw")
_CHECKS = ("#wrong", "error")
_OTHER_NAMES = {"wrong": "#wrong", "nwrong": "#wrong", "op": "redop"}

_NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|(?i:nan|inf))\*?"
_CELL = re.compile(rf"{_NUMBER}|N/A")
_REDOP = re.compile(r"sum|prod|max|min|avg|mulsum|none")
_TYPE = re.compile(r"(?:u?int|b?float|bf|fp?)\d\w*|u?int|b?float|half|double|char")
_WHOLE = re.compile(r"\d{1,19}")
_ANY = re.compile(r"[\w.%/*+:-]+")
_PATTERNS = {
    "size": _WHOLE,
    "count": _WHOLE,
    "type": _TYPE,
    "redop": _REDOP,
    **dict.fromkeys(("root", *_FIGURES, *_CHECKS), _CELL),
}
"""The pattern of each column that the judge reads. Any other column may hold any word."""

_MESSAGE = re.compile(r":\d+:\d+ \[\d+\] ")
_TAG = re.compile(r"\[[^\s\]]*\d\]<std\w+>:|\[\d+\] ")
_GAP_IN_TIMESTAMP = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:)")


@dataclass(frozen=True)
class Columns:
    """A table's layout, as its header gives it."""

    has_root: bool
    groups: tuple[tuple[str, ...], ...]
    placements: tuple[str, ...]
    header: tuple[str, ...] = ()
    """Every column in its order. Without it, the order is the usual one."""

    @classmethod
    def of(cls, names: Sequence[str], placements: Sequence[str]) -> "Columns | None":
        """Read a header's words. The second column of a name belongs to the second result group."""
        header = _plain_names(names)
        count = header.count("busbw")
        if not count or any(header.count(name) != count for name in _FIGURES):
            return None
        if len(placements) != count:
            placements = ["out-of-place", "in-place"][:count] + ["other"] * (count - 2)
        check = "error" if "error" in header and "#wrong" not in header else "#wrong"
        return cls("root" in header, ((*_FIGURES, check),) * count, tuple(placements), header)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """List the columns up to the last one that the judge reads."""
        root = ["root"] if self.has_root else []
        results = [name for group in self.groups for name in group]
        names = self.header or (*_USUAL_START, "redop", *root, *results)
        last = max(index for index, name in enumerate(names) if name in _PATTERNS)
        return names[: last + 1]

    @cached_property
    def start(self) -> re.Pattern[str]:
        """Return the pattern that finds the first three cells of a row."""
        if self.names[:3] == _USUAL_START:
            return ROW
        cells = []
        for name in self.names[:3]:
            cell = rf"(?:(?:{_PATTERNS.get(name, _ANY).pattern})\s+)"
            if name == "redop":
                cell += "?"
            elif name == "timestamp":
                cell += r"(?:\d\d:\S+\s+)?"
            cells.append(cell)
        return re.compile(r"(?<![\w.,%/*+:-])(?=\S)" + "".join(cells))

    @property
    def counts_wrong_values(self) -> bool:
        return self.groups[0][-1] == "#wrong"

    def row(self, cells: Sequence[str]) -> RawRow | None:
        """Build a row, or return None until there are enough cells."""
        return self.partial_row(cells) if len(cells) >= len(self.names) else None

    def partial_row(self, cells: Sequence[str]) -> RawRow | None:
        """Build a row of the result groups that `cells` hold whole, or return None without one."""
        found: dict[str, list[str]] = defaultdict(list)
        for name, cell in zip(self.names, cells, strict=False):
            found[name].append(cell)
        check = self.groups[0][-1]
        if len(cells) >= len(self.names):  # a group with no check column was not validated
            found[check] += ["N/A"] * len(self.groups)
        groups = zip(self.placements, *(found[name] for name in (*_FIGURES, check)), strict=False)
        timings = tuple(_timing(*group) for group in groups)
        first = {name: own[0] for name, own in found.items() if own}
        if not (timings and "size" in first and "type" in first):
            return None
        count = int(first["count"]) if "count" in first else None
        root = int(first["root"]) if re.fullmatch(r"-?\d{1,9}", first.get("root", "")) else None
        redop = first.get("redop") or None
        return RawRow(int(first["size"]), count, first["type"], redop, root, timings)


def cells_of(
    text: str, hosts: Collection[str], label: str, taken: int, names: Sequence[str] = ()
) -> list[str]:
    """Return the cells that `text` begins with, for a row that has `taken` already.

    `label` is what the launcher puts before the first rank's output, also in the middle of a line.
    `names` are the table's columns. A redop that the row leaves blank becomes an empty cell.
    """
    if message := _MESSAGE.search(text):
        text = _before_host(text[: message.start()], hosts)
    text = _TAG.sub(" ", text.replace(label, " ") if label else text)
    if "timestamp" in names:
        text = _GAP_IN_TIMESTAMP.sub("T", text)
    words = text.split()
    names = names or (*_USUAL_START, "redop", *["time"] * (taken + len(words)))
    cells: list[str] = []
    certain = 0  # words in unknown columns may be another program's, until a known cell follows
    position = 0
    for name in names[taken:]:
        if position == len(words):
            break
        # Another program's line may have run into the cell.
        word, bracket, _ = words[position].partition("[")
        if _PATTERNS.get(name, _ANY).fullmatch(word):
            cells.append(word)
            position += 1
            if name in _PATTERNS or _CELL.fullmatch(word):
                certain = len(cells)
            if bracket:
                break
        elif name == "redop":
            cells.append("")
        else:
            return cells[:certain]
    return cells


def _plain_names(words: Sequence[str]) -> tuple[str, ...]:
    """Return the usual names of a header's columns, in lower case and without units."""
    names = re.sub(r"\([^()]*\)", " ", " ".join(words)).lower().split()
    known = _OTHER_NAMES if "time" in names else _OTHER_NAMES | {"cputime": "time"}
    plain = tuple(known.get(name, name) for name in names)
    if "size" not in plain:
        plain = (*_USUAL_START, *plain)
    if plain[:3] == _USUAL_START and "redop" not in plain:  # The rows may still have one.
        plain = (*_USUAL_START, "redop", *plain[3:])
    return plain


def _before_host(text: str, hosts: Collection[str]) -> str:
    """Remove the host name that ends `text`, and keep the cell before it.

    No space separates the two, and the name may begin with a digit.
    """
    name = re.search(r"[\w./-]*$", text[-300:])
    word = name[0] if name else ""
    known = (word[at:] for at in range(len(word)) if word[at:] in hosts)
    if host := next(known, None):
        return text.removesuffix(host)
    cell = _CELL.match(word) or _REDOP.match(word)
    return text.removesuffix(word) + (cell[0] if cell else "")


def _timing(placement: str, time: str, algbw: str, busbw: str, check: str) -> RawTiming:
    if check == "N/A":
        wrong = None
    elif "*" in check:
        wrong = float("inf")
    else:
        wrong = float(check)
    return RawTiming(placement, _number(time), _number(algbw), _number(busbw), wrong)


def _number(cell: str) -> float:
    return float("nan") if cell == "N/A" else float(cell.rstrip("*"))
