"""File functions of release 0.1 that imagebuild itself no longer uses."""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path

from imagebuild.host.disk import encoding_of


def lines(path: Path) -> Iterator[str]:
    """Yield the lines of a plain or gzipped log. A line that is very long comes in pieces."""
    with path.open("rb") as raw:
        content = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        with io.TextIOWrapper(content, encoding_of(content.peek(4)[:4]), errors="replace") as file:
            line = file.readline(1 << 16).removeprefix("\ufeff")
            while line:
                yield line
                line = file.readline(1 << 16)
