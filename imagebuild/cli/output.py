"""Print answers to standard output, and everything else to standard error."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence

import typer

from imagebuild.cli import github
from imagebuild.errors import ImagebuildError, Problem
from imagebuild.events import Event, Noted, Warned


def reply(
    as_json: bool,
    document: Mapping[str, object],
    text: Iterable[str] = (),
    error: ImagebuildError | None = None,
) -> None:
    """Print a command's answer as JSON or as text. With an error, print that too, and exit."""
    if as_json:
        failure = {"error": error.as_document()} if error else {}
        typer.echo(json.dumps({"schema": 1, **document, **failure}, indent=2, default=str))
    else:
        for line in text:
            typer.echo(github.as_text(line))
    if error:
        for problem in error.problems:
            typer.echo(styled("error", problem), err=True)
        raise typer.Exit(error.exit_code)


def emit(event: Event) -> None:
    """Print a note or a warning, for commands that run no task and so need no progress display."""
    match event:
        case Noted(text):
            note(text)
        case Warned(problem):
            warn([problem])


def note(text: str) -> None:
    typer.echo(github.as_text(text), err=True)


def warn(problems: Iterable[Problem]) -> None:
    for problem in dict.fromkeys(problems):
        typer.echo(styled("warning", problem), err=True)


def styled(level: str, problem: Problem) -> str:
    """Format an error or a warning, with an annotation when running in GitHub Actions."""
    label = coloured(f"{level}:", "red" if level == "error" else "yellow")
    lines = [f"{label} {problem.message}"]
    if problem.where:
        lines.append(f"  at {problem.where}")
    lines += [f"  | {line}" for line in problem.details]
    if problem.remedy:
        lines.append(f"  {problem.remedy}")
    lines = [github.as_text(line) for line in lines]
    if github.is_running():
        lines.append(github.annotation(level, problem))
    return "\n".join(lines)


def coloured(text: str, colour: str) -> str:
    return typer.style(text, fg=colour, bold=True) if is_terminal() else text


def is_terminal() -> bool:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stderr.isatty() and not plain


def table(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Return the rows as lines with aligned columns."""
    listed = list(rows)
    widths = [max(map(len, column)) for column in zip(*listed, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in listed]
