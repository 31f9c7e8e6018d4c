"""imagebuild's own folder on this machine, IMAGEBUILD_HOME: its scratch space and its locks."""

import fcntl
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from imagebuild.errors import writing_to


def variable_for(option: str) -> str:
    """Return the environment variable that gives an option its default."""
    return f"IMAGEBUILD_{option.upper()}"


def default_home() -> Path:
    """Return the folder that IMAGEBUILD_HOME names, or else one in the user's cache."""
    if chosen := os.environ.get("IMAGEBUILD_HOME"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("imagebuild")


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """Yield a temporary folder under `home`.

    /tmp is often small, and a move from there into the store would not be atomic.
    """
    (home / "scratch").mkdir(parents=True, exist_ok=True)
    with (
        writing_to(home / "scratch"),
        tempfile.TemporaryDirectory(dir=home / "scratch", ignore_cleanup_errors=True) as folder,
    ):
        yield Path(folder)


@contextmanager
def locked(home: Path, name: str, waiting: Callable[[], None] | None = None) -> Iterator[None]:
    """Hold the lock `name`, which all threads and processes that use `home` share.

    Call `waiting` twice a second while another has the lock. It may raise to give up.
    """
    import filelock  # It imports asyncio, which would slow down every start.

    (home / "locks").mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(home / "locks" / name)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except filelock.Timeout:
            if waiting:
                waiting()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def shared(home: Path, name: str) -> Iterator[None]:
    """Hold the lock `name`, together with any others who hold it in this way."""
    with (home / "locks" / name).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def first_unshared(home: Path, names: Sequence[str], waiting: Callable[[], None]) -> str:
    """Return the first of the locks that nobody holds. Until there is one, call `waiting`."""
    while True:
        for name in names:
            with (home / "locks" / name).open("a") as file, suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return name
        waiting()
        time.sleep(0.5)


def remove_idle_locks(home: Path) -> None:
    """Delete the file of each lock that no run holds."""
    import filelock

    for path in home.glob("locks/*"):
        with suppress(filelock.Timeout, PermissionError), filelock.FileLock(path, timeout=0):
            path.unlink(missing_ok=True)
