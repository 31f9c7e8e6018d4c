"""Tasks, which log their output and report their progress, and the builder of a recipe's result."""

import re
import shlex
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TextIO

from imagebuild.errors import ImagebuildError, expected, writing_to
from imagebuild.events import Emit, Ended, Progressed, Started
from imagebuild.host import logs
from imagebuild.results.recipe_result import CheckResult, RecipeResult, ReleaseTags, StepResult
from imagebuild.services import Services


@dataclass
class Task:
    """A running step, check or transfer, with its log file."""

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
        """Append `text` to the log, and report its last line as progress."""
        self._file.write(text)
        self._file.flush()
        self.say(text)

    def say(self, line: str) -> None:
        """Report a line as progress, without logging it. Of several, report the last."""
        if last := line[-2000:].rstrip().rpartition("\n")[2]:
            self._emit(Progressed(self.name, last))

    def lines(self) -> Iterator[str]:
        """Yield the lines logged so far."""
        return logs.lines(self.log)


@dataclass(frozen=True)
class TaskLog:
    """Starts the tasks of one recipe."""

    services: Services
    recipe: str
    among_others: bool = False
    """Whether the run has other recipes too. If so, task names start with the recipe's."""
    shell_arguments: tuple[str, ...] = ()
    """The recipe and the options with which `shell` sees the same code as this run."""

    def shell_command(self, step: str) -> str | None:
        """Return the command that opens one of this run's steps. A mix of `bisect` has none."""
        if not self.shell_arguments:
            return None
        recipe, *options = self.shell_arguments
        return shlex.join(["imagebuild", "shell", recipe, step, *options])

    def name_of(self, title: str) -> str:
        return f"{self.recipe}/{title}" if self.among_others else title

    @contextmanager
    def start(self, title: str, why: str = "", log: str = "") -> Iterator[Task]:
        """Run a task and report its start and end. Its log is named after `log`, or `title`."""
        name = self.name_of(title)
        file = self._new_log(log or title)
        with writing_to(file.name), file:
            task = Task(name, Path(file.name), file, self.services.emit)
            self.services.emit(Started(name, why))
            try:
                yield task
            finally:
                self.services.emit(Ended(name, task.result))

    def exclusively(self, key: str, task: Task) -> AbstractContextManager[object]:
        """Lock `key`, waiting while another imagebuild process on this machine holds it."""

        def waiting() -> None:
            self.services.engine.require_running()
            task.say("waiting for another imagebuild")

        return self.services.host.exclusively(key, waiting)

    def _new_log(self, title: str) -> TextIO:
        """Create a log file. Add a number to its name if the name is taken."""
        folder = self.services.host.log_folder(self.recipe)
        stem = re.sub(r"[^\w.]+", "-", title, flags=re.ASCII).strip("-")
        count = 1
        while True:
            path = folder / (f"{stem}.log" if count == 1 else f"{stem}-{count}.log")
            try:
                return path.open("x", encoding="utf-8", errors="replace", newline="")
            except FileExistsError:
                count += 1


class ResultBuilder:
    """Collects one recipe's result while a command runs."""

    def __init__(self, recipe: str) -> None:
        self.result = RecipeResult(recipe)

    def update(self, **changes: Any) -> None:
        """Set fields of the result. A tuple becomes a list."""
        lists: dict[str, Any] = {
            name: list(each) for name, each in changes.items() if isinstance(each, tuple)
        }
        self.result = replace(self.result, **changes | lists)

    def released(self, tags: ReleaseTags) -> None:
        self.update(**vars(tags))

    def fail(self, error: ImagebuildError) -> None:
        """Record the error, unless an earlier one is recorded."""
        self.update(status="failed", error=self.result.error or error.failure)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Catch an expected error or an interrupt, and record it in the result."""
        try:
            yield
        except (ImagebuildError, OSError, KeyboardInterrupt) as error:
            self.fail(expected(error))
