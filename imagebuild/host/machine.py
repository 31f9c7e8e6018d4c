"""The machine that imagebuild runs on, and its folder there."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import platformdirs

from imagebuild.events import Output
from imagebuild.host import disk, launcher, searching, sysfs
from imagebuild.host.hardware import Hardware
from imagebuild.host.interface import StoredItem
from imagebuild.host.job import Exit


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
    engine_is_remote: bool = False

    @property
    def arguments(self) -> Sequence[str]:
        return sys.argv[1:]

    @property
    def environ(self) -> Mapping[str, str]:
        return os.environ

    def hardware(self) -> Hardware:
        if self.engine_is_remote:
            return Hardware(
                why_no_gpu="the engine is on another machine, whose GPUs cannot be seen"
            )
        return sysfs.find(sysfs.root())

    def describe_devices(self, *, with_smi: bool) -> str:
        return sysfs.describe(sysfs.root(), with_smi=with_smi)

    def free_gb(self, path: Path) -> float | None:
        try:
            return shutil.disk_usage(path).free / 1e9
        except OSError:
            return None

    def program(self, name: str) -> str | None:
        return shutil.which(name)

    def launch(self, script: Path, timeout: float, output: Output) -> Exit:
        return launcher.run(script, timeout, output)

    def search(
        self, pattern: str, log: Path, timeout: float, waiting: Callable[[], None]
    ) -> bool | None:
        return searching.search(pattern, log, timeout, waiting)

    @cached_property
    def run_folder(self) -> Path:
        if self.evidence:
            return self.evidence.absolute()
        (self.home / "logs").mkdir(parents=True, exist_ok=True)
        return Path(
            tempfile.mkdtemp(dir=self.home / "logs", prefix=time.strftime("%Y%m%d-%H%M%S-"))
        )

    def mark_used(self, tags: Iterable[str]) -> None:
        (self.home / "used").mkdir(parents=True, exist_ok=True)
        for tag in tags:
            (self.home / "used" / tag).touch()

    def used(self) -> Mapping[str, float]:
        return {mark.name: mark.stat().st_mtime for mark in self.home.glob("used/*")}

    def kept(self) -> Iterator[StoredItem]:
        places: dict[Literal["source", "logs", "scratch"], str]
        places = {"source": "sources/*/*", "logs": "logs/*", "scratch": "scratch/*"}
        for kind, pattern in places.items():
            for path in self.home.glob(pattern):
                with suppress(FileNotFoundError):  # a running build has just removed it
                    held = [
                        each.lstat() for each in (path, *(disk.walk(path) if path.is_dir() else ()))
                    ]
                    yield StoredItem(
                        kind, str(path), sum(s.st_size for s in held), max(s.st_mtime for s in held)
                    )

    def remove(self, kept: StoredItem) -> None:
        if Path(kept.name).is_dir():
            shutil.rmtree(kept.name)
        else:
            Path(kept.name).unlink(missing_ok=True)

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
