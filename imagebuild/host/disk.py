"""Small file operations: safe writes, locks, digests and walks."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from imagebuild.errors import writing_to
from imagebuild.host.home import default_home, locked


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


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def walk(root: Path, skip: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield everything under `root`, in a fixed order, each folder before its contents.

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
