"""Pieces of work that are watched, logged, and stopped together."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

from imagebuild.errors import ImagebuildError, expected
from imagebuild.events import Emit, Ended, Progressed, Started
from imagebuild.host import logs
from imagebuild.results.recipe_result import CheckResult, RecipeResult, StepResult
from imagebuild.services import Services


@dataclass
class Task:
    name: str
    log: Path
    _file: TextIO
    _emit: Emit
    result: StepResult | CheckResult | None = None
    began: float = field(default_factory=lambda: round(time.time(), 2))
    _clock: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._clock, 1)

    def output(self, text: str) -> None:
        self._file.write(text)
        self._file.flush()
        self.say(text[-2000:].rstrip().rpartition("\n")[2])

    def say(self, line: str) -> None:
        if line:
            self._emit(Progressed(self.name, line))

    def lines(self) -> Iterator[str]:
        return logs.lines(self.log)


@dataclass(frozen=True)
class TaskLog:
    """Starts the tasks of one recipe."""

    services: Services
    recipe: str
    among_others: bool = False

    def name_of(self, title: str) -> str:
        return f"{self.recipe}/{title}" if self.among_others else title

    @contextmanager
    def start(self, title: str, why: str = "", log: str = "") -> Iterator[Task]:
        name = self.name_of(title)
        with self._new_log(log or title) as file:
            task = Task(name, Path(file.name), file, self.services.emit)
            self.services.emit(Started(name, why))
            try:
                yield task
            finally:
                self.services.emit(Ended(name, task.result))

    def exclusively(self, key: str, task: Task) -> AbstractContextManager[object]:
        """Waits while another imagebuild process on this machine does the same work."""

        def waiting() -> None:
            self.services.engine.require_running()
            task.say("waiting for another imagebuild")

        return self.services.host.exclusively(key, waiting)

    def _new_log(self, title: str) -> TextIO:
        folder = self.services.host.log_folder(self.recipe)
        stem, count = re.sub(r"[^\w.]+", "-", title, flags=re.ASCII).strip("-"), 1
        while True:
            path = folder / (f"{stem}.log" if count == 1 else f"{stem}-{count}.log")
            try:
                return path.open("x", encoding="utf-8", errors="replace", newline="")
            except FileExistsError:
                count += 1


class ResultBuilder:
    """One recipe's result, as far as it has come."""

    def __init__(self, recipe: str) -> None:
        self.result = RecipeResult(recipe)

    def update(self, **changes: Any) -> None:
        self.result = replace(self.result, **changes)

    def fail(self, error: ImagebuildError) -> None:
        self.update(error=self.result.error or error)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """An error ends the work, and becomes a part of the result."""
        try:
            yield
        except (ImagebuildError, OSError, KeyboardInterrupt) as error:
            self.fail(expected(error))
