"""What GitHub Actions takes from a job: annotations, folded logs, a summary and outputs."""

import json
import os
import re
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from imagebuild.errors import Problem
from imagebuild.host import logs
from imagebuild.text.excerpt import printable

if TYPE_CHECKING:
    from imagebuild.results.recipe_result import RecipeResult

FOLDED_LINES = 1000

_IN_A_FILE = re.compile(r"(.+):(\d+)")
_COMMAND = re.compile(r"(?:(?:^|(?<=[\r\n]))[^\S\r\n]*:(?=:))|##(?=\[)")


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def as_text(text: str) -> str:
    """The runner obeys commands in any output, and a build's is not to be trusted with that."""
    return _COMMAND.sub(r"\g<0> ", text) if is_running() else text


def annotation(level: str, problem: Problem) -> str:
    """The line that shows a problem on the run's page, and at its place in a pull request."""
    place, message = "", str(problem)
    if found := _IN_A_FILE.fullmatch(problem.where or ""):
        with suppress(ValueError):  # a shipped recipe, or the catalogue
            workspace = Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve()
            file = str(Path(found[1]).resolve().relative_to(workspace))
            file = _escaped(file).replace(":", "%3A").replace(",", "%2C")
            place, message = f" file={file},line={found[2]}", problem.message
    lines = filter(None, (message, problem.remedy))
    return f"::{level}{place}::" + "%0A".join(map(_escaped, lines))


def folded(title: str, log: Path) -> str:
    """In one piece, once its step has ended: groups cannot overlap, and steps do."""
    last: deque[tuple[int, str]] = deque()
    with suppress(OSError):
        last = deque(enumerate(logs.lines(log)), FOLDED_LINES)
    lines = [f"(the first {last[0][0]} lines are in {log})"] if last and last[0][0] else []
    lines += (printable(line, 2000) for _, line in last)
    return "\n".join([f"::group::{_escaped(title)}", *map(as_text, lines), "::endgroup::"])


def summarise(markdown: Iterable[str]) -> None:
    if is_running():
        _append("GITHUB_STEP_SUMMARY", markdown)


def set_outputs(results: Sequence["RecipeResult"]) -> None:
    """`images` is a matrix of those that were uploaded; `unverified`, of those lacking a check."""
    uploaded = [result for result in results if result.repository and not result.error]
    unverified = [r for r in uploaded if any(check.result != "pass" for check in r.checks)]
    outputs = [
        f"{name}={json.dumps([{'recipe': each.name, 'digest': each.digest} for each in listed])}"
        for name, listed in (("images", uploaded), ("unverified", unverified))
    ]
    if len(results) == len(uploaded) == 1:
        [only] = uploaded
        outputs += [f"digest={only.digest}", f"image={only.repository}@{only.digest}"]
    is_published = any(result.release and result.release.changed for result in results)
    if is_running():
        _append("GITHUB_OUTPUT", [*outputs, f"published={json.dumps(is_published)}"])


def _append(variable: str, lines: Iterable[str]) -> None:
    """A job in a container may have the variable, and not the file's folder."""
    if (path := os.environ.get(variable)) and os.access(Path(path).parent, os.W_OK):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.writelines(f"{line}\n" for line in lines)


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
