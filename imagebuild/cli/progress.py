"""Show a command's events: live on a terminal, and as plain lines anywhere else."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import typer

from imagebuild.cli import github, output
from imagebuild.events import Ended, Event, Noted, Progressed, Started, Warned
from imagebuild.results.recipe_result import CheckResult, StepResult
from imagebuild.text.excerpt import printable
from imagebuild.text.units import duration

HEARTBEAT = 60
"""Seconds between progress lines in a CI log. A linker can be silent for ten minutes."""

_COLOURS = {"built": "green", "pass": "green", "failed": "red", "fail": "red", "skip": "yellow"}


@dataclass
class _Running:
    line: str = ""
    began: float = field(default_factory=time.monotonic)


class Progress:
    """Writes a line for each event, and keeps track of the tasks that are running."""

    def __init__(self, write: Callable[[str], None], *, is_live: bool) -> None:
        self._write = write
        self._is_live = is_live
        self._running: dict[str, _Running] = {}

    def emit(self, event: Event) -> None:
        match event:
            case Noted(text):
                self._say(f"{'':8}{printable(text)}")
            case Warned(problem):
                self._write(output.styled("warning", problem))
            case Started(task, why):
                self._running[task] = _Running(why)
                if why and not self._is_live:
                    self._say(f"{'start':8}{task}: {why}")
            case Progressed(task, line):
                self._running.get(task, _Running()).line = line
            case Ended(task, result):
                self._running.pop(task, None)
                if result and result.log and github.is_running():
                    self._write(github.folded(_ended(task, result), Path(result.log)))
                elif result:
                    self._say(_ended(task, result))

    def beat(self) -> None:
        """Write a line for each running task, to show that it is still alive."""
        for task, elapsed, line in self.running():
            self._say(f"{'...':8}{task} ({elapsed}): {line}")

    def running(self) -> list[tuple[str, str, str]]:
        """Return each running task with its elapsed time and its latest line."""
        now = time.monotonic()
        return [
            (task, duration(now - each.began), printable(each.line, 160))
            for task, each in list(self._running.items())
        ]

    def _say(self, line: str) -> None:
        self._write(github.as_text(line))


def _ended(task: str, result: StepResult | CheckResult) -> str:
    if isinstance(result, StepResult):
        word = str(result.action)
        detail = result.reason if result.log and result.action != "failed" else ""
    else:
        word = result.result
        detail = result.detail.partition("\n")[0]
    took = f" ({duration(result.seconds)})" if result.seconds else ""
    status = output.coloured(f"{word:8}", _COLOURS.get(word, "blue"))
    return f"{status}{task}{took}" + (f": {detail}" if detail else "")


@contextmanager
def shown() -> Iterator[Callable[[Event], None]]:
    """Yield the function that shows events, until the context ends."""
    is_live = output.is_terminal() and not os.environ.get("CI")
    with _live() if is_live else _plain() as progress:
        yield progress.emit


@contextmanager
def _plain() -> Iterator[Progress]:
    def write(line: str) -> None:
        typer.echo(f"{line}\n", err=True, nl=False)  # One write, so threads do not mix lines.

    progress = Progress(write, is_live=False)
    over = threading.Event()

    def beat() -> None:
        while not over.wait(HEARTBEAT):
            progress.beat()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield progress
    finally:
        over.set()


@contextmanager
def _live() -> Iterator[Progress]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    progress = Progress(
        lambda line: console.print(Text.from_ansi(line), soft_wrap=True), is_live=True
    )

    def rows() -> Group:
        lines = []
        for task, elapsed, line in progress.running():
            parts = ((f"{elapsed:8}", "cyan"), f"{task}  ", (line, "dim"))
            lines.append(Text.assemble(*parts, no_wrap=True, overflow="ellipsis"))
        return Group(*lines)

    with Live(console=console, get_renderable=rows, transient=True, redirect_stdout=False):
        yield progress
