"""Answers go to standard output, and all else to standard error."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence

import typer

from imagebuild.cli import github
from imagebuild.errors import ImagebuildError, Problem


def reply(
    as_json: bool,
    document: Mapping[str, object],
    text: Iterable[str] = (),
    error: ImagebuildError | None = None,
) -> None:
    """A command's whole answer. With an error, it ends the command."""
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


def note(text: str) -> None:
    typer.echo(github.as_text(text), err=True)


def warn(problems: Iterable[Problem]) -> None:
    for problem in dict.fromkeys(problems):
        typer.echo(styled("warning", problem), err=True)


def styled(level: str, problem: Problem) -> str:
    lines = [f"{coloured(level + ':', 'red' if level == 'error' else 'yellow')} {problem.message}"]
    lines += [f"  at {problem.where}"] if problem.where else []
    lines += [f"  | {line}" for line in problem.details]
    lines += [f"  {problem.remedy}"] if problem.remedy else []
    annotations = [github.annotation(level, problem)] if github.is_running() else []
    return "\n".join([*map(github.as_text, lines), *annotations])


def coloured(text: str, colour: str) -> str:
    return typer.style(text, fg=colour, bold=True) if is_terminal() else text


def is_terminal() -> bool:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stderr.isatty() and not plain


def table(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    listed = list(rows)
    widths = [max(map(len, column)) for column in zip(*listed, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in listed]
