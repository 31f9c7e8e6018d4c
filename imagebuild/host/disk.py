"""Small file operations: safe writes, locks, digests and walks."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from pathlib import Path

from imagebuild.errors import writing_to
from imagebuild.host.home import default_home, locked

AnyPath = Path | os.DirEntry[str]
"""Making a Path for each entry of a large tree takes about as long as reading its files."""

_CHUNK = 1 << 16


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that then replaces `path`. After an error, `path` is unchanged."""
    path = path.resolve()  # Replace the target of a link, and not the link.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with writing_to(path):
            yield partial
            with partial.open("rb") as written:
                os.fsync(written.fileno())
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_writable(path: Path) -> None:
    """Raise OSError unless `atomically` could create a file there. Create nothing."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def write(path: Path, content: bytes) -> None:
    """Write a file atomically, and create its folder if needed."""
    with atomically(path) as partial:
        partial.write_bytes(content)


@contextmanager
def all_or_nothing(paths: Iterable[Path]) -> Iterator[None]:
    """Restore `paths` if the block fails: put back old contents, and remove new files."""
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
    """Lock the folder that holds `path` against other runs with the same IMAGEBUILD_HOME.

    The lock file is kept in that home, so the project's folders stay clean.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    folder_id = hashlib.sha256(os.fsencode(path.parent.resolve())).hexdigest()
    with ExitStack() as stack:
        # A home that is read-only, or cannot hold locks, must not stop an edit of a recipe.
        with suppress(OSError, NotImplementedError):
            stack.enter_context(locked(default_home(), f"folder-{folder_id}"))
        yield


def sha256(path: AnyPath) -> str:
    checksum = hashlib.sha256()
    for chunk in chunks(path):
        checksum.update(chunk)
    return checksum.hexdigest()


def chunks(path: AnyPath) -> Iterator[bytes]:
    """Yield a file's content. For a small file, a file object costs more than the reading."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while chunk := os.read(descriptor, _CHUNK):
            yield chunk
    finally:
        os.close(descriptor)


def walk(root: Path) -> Iterator[Path]:
    """Yield everything under `root`, in a fixed order, each folder before its contents.

    Links are not followed. Sockets and devices are left out.
    """
    return (Path(entry) for _, entry in entries(root, ""))


def entries(root: AnyPath, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield what `walk` does, each with its relative name after `prefix`. This is much quicker."""
    for entry in sorted(os.scandir(root), key=attrgetter("name")):
        if entry.is_symlink() or entry.is_file():
            yield prefix + entry.name, entry
        elif entry.is_dir():
            yield prefix + entry.name, entry
            yield from entries(entry, f"{prefix}{entry.name}/")


def link_target(path: AnyPath) -> str:
    """Return a link's exact target. `Path.readlink` would make `f/` and `./f` into `f`."""
    return os.readlink(path)  # noqa: PTH115


def is_executable(path: AnyPath) -> bool:
    return bool(path.stat().st_mode & 0o100)
