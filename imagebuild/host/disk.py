"""Small file operations that both the project and the adapters need."""

import fcntl
import gzip
import hashlib
import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`; on an error, nothing changes."""
    path = path.resolve()  # so that a link keeps leading to it
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    with atomically(path) as partial:
        partial.write_bytes(content)


@contextmanager
def all_or_nothing(paths: Iterable[Path]) -> Iterator[None]:
    """If the context fails, each of `paths` is put back as it was, or taken away again."""
    listed = list(paths)
    new_folders = {parent for path in listed for parent in path.parents if not parent.exists()}
    with tempfile.TemporaryDirectory() as folder:
        copies = {
            path: shutil.copy2(path, Path(folder, str(number)))
            for number, path in enumerate(listed)
            if path.is_file()
        }
        try:
            yield
        except BaseException:
            for path in listed:
                with suppress(OSError):
                    if path in copies:
                        write(path, Path(copies[path]).read_bytes())
                    else:
                        path.unlink()
            for parent in sorted(new_folders, reverse=True):
                with suppress(OSError):
                    parent.rmdir()
            raise


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Keeps other imagebuild processes from changing `path`, and leaves no file beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def lines(path: Path) -> Iterator[str]:
    """A log's lines, however it was saved. One that is very long comes in pieces."""
    with path.open("rb") as raw:
        content = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        with io.TextIOWrapper(content, encoding_of(content.peek(4)[:4]), errors="replace") as file:
            line = file.readline(1 << 16).removeprefix("\ufeff")
            while line:
                yield line
                line = file.readline(1 << 16)


def encoding_of(start: bytes) -> str:
    """From a text's first four bytes: its byte-order mark, or the zeros beside ASCII letters."""
    # UTF-32's little-endian mark begins with UTF-16's.
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if start.startswith("\ufeff".encode(encoding)):
            return encoding
    if start[1:4:2] == b"\0\0" and start[0]:
        return "utf-16-le"
    return "utf-16-be" if start[0:4:2] == b"\0\0" and start[1] else "utf-8"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def walk(root: Path, skip: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """All that is under `root`, in a fixed order, each folder before its contents.

    Links are not followed. Sockets and devices are left out.
    """
    for path in sorted(root.iterdir()):
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and path not in skip:
            yield path
            yield from walk(path, skip)


def link_target(path: Path) -> str:
    """Return a link's exact target. `Path.readlink` would make `f/` and `./f` into `f`."""
    return os.readlink(path)  # noqa: PTH115


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o100)
