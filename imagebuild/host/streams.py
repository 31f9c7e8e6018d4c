"""Reading chunks of bytes as a file."""

import io
from collections.abc import Iterable
from typing import Any


def reader(chunks: Iterable[bytes]) -> io.BufferedReader:
    """Return a file that takes each chunk only when it is needed."""
    return io.BufferedReader(_Chunks(chunks))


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
