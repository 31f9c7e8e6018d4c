"""Text in columns."""

from collections.abc import Iterable, Sequence


def table(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Return the rows as lines with aligned columns."""
    listed = list(rows)
    widths = [max(map(len, column)) for column in zip(*listed, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in listed]
