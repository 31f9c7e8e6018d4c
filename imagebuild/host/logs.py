"""Reading the logs that imagebuild itself writes. They are always read as UTF-8."""

from collections.abc import Iterator
from pathlib import Path


def lines(path: Path) -> Iterator[str]:
    """Read a log line by line. A line that is very long comes in pieces."""
    with path.open(encoding="utf-8", errors="replace") as file:
        while line := file.readline(1 << 16):
            yield line
