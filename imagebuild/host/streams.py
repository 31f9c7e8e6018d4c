"""Reading chunks of bytes as a file, and chunks of text as lines."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


def reader(chunks: Iterable[bytes]) -> io.BufferedReader:
    """Return a file that takes each chunk only when it is needed."""
    return io.BufferedReader(_Chunks(chunks))


@contextmanager
def by_lines(output: Callable[[str], object]) -> Iterator[Callable[[str], None]]:
    """Yield a function that passes text on to `output` only once its line is whole."""
    held = ""

    def take(text: str) -> None:
        nonlocal held
        lines, end, held = (held + text).rpartition("\n")
        if end:
            output(lines + end)

    try:
        yield take
    finally:
        output(held)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._chunk.readinto(buffer):
            return count
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)
