"""File functions of release 0.1 that imagebuild itself no longer uses."""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path


def encoding_of(start: bytes) -> str:
    """Return the encoding, with its byte order, of a text that starts with these four bytes."""
    # UTF-32's little-endian mark begins with UTF-16's, so UTF-32 is tried first.
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if start.startswith("\ufeff".encode(encoding)):
            return encoding
    # Without a mark, UTF-16 shows as a zero byte beside each ASCII letter.
    if start[1:4:2] == b"\0\0" and start[0]:
        return "utf-16-le"
    if start[0:4:2] == b"\0\0" and start[1]:
        return "utf-16-be"
    return "utf-8"


def lines(path: Path) -> Iterator[str]:
    """Yield the lines of a plain or gzipped log. A line that is very long comes in pieces."""
    with path.open("rb") as raw:
        content = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        with io.TextIOWrapper(content, encoding_of(content.peek(4)[:4]), errors="replace") as file:
            line = file.readline(1 << 16).removeprefix("\ufeff")
            while line:
                yield line
                line = file.readline(1 << 16)
