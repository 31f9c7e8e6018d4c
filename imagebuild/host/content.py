"""A file's content: its bytes, or for a large file its place and its digest."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from imagebuild import resources
from imagebuild.errors import SourceError

LARGE = 256 << 10
"""A file of more bytes than this stays on the disk."""
_CHUNK = 1 << 20


@dataclass(frozen=True)
class LargeFile:
    """What a file held when it was hashed. As with bytes, equal contents make equal values."""

    path: Path = field(compare=False)
    size: int
    sha256: str

    def __len__(self) -> int:
        return self.size


Content = bytes | LargeFile


def read(path: Path) -> Content:
    """Read a file, or only hash it if it is large. Raise OSError."""
    with path.open("rb") as file:
        start = file.read(LARGE + 1)
        if len(start) <= LARGE:
            return start
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(start))
        return LargeFile(path.absolute(), file.tell(), digest.hexdigest())


def in_key(content: Content) -> str:
    """Return what stands for the content in keys and in the hashes of checks."""
    return content.sha256 if isinstance(content, LargeFile) else resources.revision_of(content)


def whole(content: Content) -> bytes:
    return b"".join(chunks(content))


def chunks(content: Content) -> Iterator[bytes]:
    """Yield the content. Raise SourceError if its file has changed since it was hashed.

    The last chunk is held back until that is known, so nothing gets a whole file that no key names.
    """
    if isinstance(content, bytes):
        yield content
        return
    digest, held, left = hashlib.sha256(), b"", content.size
    for chunk in unchecked_chunks(content):
        digest.update(chunk)
        if (left := left - len(chunk)) < 0:
            break
        yield held
        held = chunk
    if digest.hexdigest() != content.sha256:
        raise SourceError(f"{content.path} changed while imagebuild ran", remedy="Run it again.")
    yield held


def unchecked_chunks(content: Content) -> Iterator[bytes]:
    """Yield the content as it is now, which takes less time than `chunks`."""
    if isinstance(content, bytes):
        yield content
        return
    try:
        with content.path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                yield chunk
    except OSError as error:  # On its way to the engine, it would pass for a lost connection.
        message = f"cannot read {content.path} any more: {error.strerror}"
        raise SourceError(message, remedy="Put it back, and run this again.") from None
