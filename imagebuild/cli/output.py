"""Print answers to standard output, and everything else to standard error."""

import os
import sys
from typing import Any

import typer

from imagebuild.cli import github
from imagebuild.commands.command import Answer
from imagebuild.errors import Problem, expected
from imagebuild.results.documents import as_json


def reply(answer: Answer[Any], *, as_document: bool) -> None:
    """Print an answer as JSON or as text. With an error, print that too, and exit."""
    try:
        github.set_outputs(answer.outputs)
        github.summarise(answer.summary)
    except OSError as error:
        # Only warn: the user must still learn the outcome, above all if tags have moved.
        problem = Problem(f"cannot write the GitHub outputs or summary: {expected(error)}")
        typer.echo(styled("warning", problem), err=True)
    if answer.verbatim is not None:
        typer.echo(answer.verbatim, nl=False)
    elif as_document:
        document = vars(answer.result) if answer.document is None else answer.document
        failure = {"error": answer.error.failure} if answer.error else {}
        typer.echo(as_json({**document, **failure}), nl=False)
    else:
        for line in answer.text:
            typer.echo(github.as_text(line))
    if answer.error:
        for problem in answer.error.problems:
            typer.echo(styled("error", problem), err=True)
        raise typer.Exit(answer.error.exit_code)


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
