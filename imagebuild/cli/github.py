"""Output for GitHub Actions: annotations, folded logs, a summary and outputs."""

import os
import re
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from imagebuild.errors import Problem
from imagebuild.host import logs
from imagebuild.text.excerpt import printable

FOLDED_LINES = 1000

_IN_A_FILE = re.compile(r"(.+):(\d+)")
_COMMAND = re.compile(r"(?:(?:^|(?<=[\r\n]))[^\S\r\n]*:(?=:))|##(?=\[)")


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def as_text(text: str) -> str:
    """Break up workflow commands in the text, so that a build's output cannot steer the runner."""
    return _COMMAND.sub(r"\g<0> ", text) if is_running() else text


def annotation(level: str, problem: Problem) -> str:
    """Return the line that shows a problem on the run's page and in a pull request's diff."""
    place = ""
    message = str(problem)
    if found := _IN_A_FILE.fullmatch(problem.where or ""):
        with suppress(ValueError):  # The file is outside the workspace, as shipped recipes are.
            workspace = Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve()
            file = str(Path(found[1]).resolve().relative_to(workspace))
            file = _escaped(file).replace(":", "%3A").replace(",", "%2C")
            place = f" file={file},line={found[2]}"
            message = problem.message
    lines = filter(None, (message, problem.remedy))
    return f"::{level}{place}::" + "%0A".join(map(_escaped, lines))


def folded(title: str, log: Path) -> str:
    """Return the end of a finished step's log as one group, because groups cannot overlap."""
    last: deque[tuple[int, str]] = deque()
    with suppress(OSError):
        last = deque(enumerate(logs.lines(log)), FOLDED_LINES)
    left_out = last[0][0] if last else 0
    lines = [f"(the first {left_out} lines are in {log})"] if left_out else []
    lines += (printable(line, 2000) for _, line in last)
    return "\n".join([f"::group::{_escaped(title)}", *map(as_text, lines), "::endgroup::"])


def summarise(markdown: Iterable[str]) -> None:
    if is_running():
        _append("GITHUB_STEP_SUMMARY", markdown)


def set_outputs(outputs: Mapping[str, str]) -> None:
    if is_running():
        _append("GITHUB_OUTPUT", (f"{name}={value}" for name, value in outputs.items()))


def _append(variable: str, lines: Iterable[str]) -> None:
    """Append to the file that the variable names. In a container, its folder may be missing."""
    if (path := os.environ.get(variable)) and os.access(Path(path).parent, os.W_OK):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.writelines(f"{line}\n" for line in lines)


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
