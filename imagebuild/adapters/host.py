"""The machine that imagebuild runs on, and its folder there."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs


def default_home() -> Path:
    chosen = os.environ.get("IMAGEBUILD_HOME")
    return (
        Path(chosen).expanduser().absolute()
        if chosen
        else platformdirs.user_cache_path("imagebuild")
    )


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """On the store's own disk: /tmp is often small, and a move from there is not atomic."""
    (home / "scratch").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home / "scratch", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@dataclass(frozen=True)
class Machine:
    home: Path
    evidence: Path | None = None
    """Where to put this run's logs, in place of a new folder under `home`."""

    @cached_property
    def run_folder(self) -> Path:
        if self.evidence:
            return self.evidence.absolute()
        (self.home / "logs").mkdir(parents=True, exist_ok=True)
        return Path(
            tempfile.mkdtemp(dir=self.home / "logs", prefix=time.strftime("%Y%m%d-%H%M%S-"))
        )

    def log_folder(self, recipe: str) -> Path:
        folder = self.run_folder / recipe
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def exclusively(self, key: str, waiting: Callable[[], None]) -> Iterator[None]:
        import filelock  # brings asyncio, which is slow to import

        (self.home / "locks").mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.home / "locks" / key)
        while True:
            try:
                lock.acquire(timeout=0.5)
                break
            except filelock.Timeout:
                waiting()
        try:
            yield
        finally:
            lock.release()
