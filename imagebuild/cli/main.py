"""The `imagebuild` command: its subcommands, its signals, and how a failure ends it."""

import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from imagebuild import __version__
from imagebuild.cli import output
from imagebuild.cli.commands import building, judging, reading, releasing
from imagebuild.errors import ImagebuildError, InternalError, UsageError, expected


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:  # Typer would exit without a word
            raise expected(interrupt) from None


app = typer.Typer(
    cls=_Commands,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(building.build)
app.command()(building.plan)
app.command()(releasing.verify)
app.command()(releasing.promote)
app.command()(reading.render)
app.command()(reading.lint)
app.command("list")(reading.list_recipes)
app.command()(judging.judge)
app.command()(judging.compare)
app.command()(judging.doctor)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"imagebuild {__version__}")
        raise typer.Exit


@app.callback()
def imagebuild(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
) -> None:
    """Build, check and publish Docker images of ROCm networking stacks.

    \b
    Examples:
      imagebuild list
      imagebuild plan v25.11-ainic
      imagebuild build v25.11-ainic --push

    \b
    Exit codes:
      0 done   1 the answer is no   2 usage or recipe   3 source or lock
      4 a step failed   5 a check failed   6 engine or registry   130 interrupted
    """


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """The exit code."""
    debug = "--debug" in arguments
    words = _command_first([word for word in arguments if word != "--debug"]) or ["--help"]
    command = typer.main.get_command(app)
    error: ImagebuildError
    try:
        return int(command.main(words, "imagebuild", standalone_mode=False) or 0)
    except typer.TyperException as misuse:
        name = f"{words[0]} " if words[0] in getattr(command, "commands", ()) else ""
        error = UsageError(misuse.format_message(), remedy=f"See `imagebuild {name}--help`.")
    except Exception as raised:  # noqa: BLE001  (a traceback needs --debug)
        if debug:
            traceback.print_exc()
        if isinstance(raised, ImagebuildError | OSError):
            error = expected(raised)
        else:
            remedy = "This is a fault in imagebuild. Please report it, with the output of --debug."
            error = InternalError(f"{type(raised).__name__}: {raised}", remedy=remedy)
    with suppress(typer.Exit):
        output.reply("--json" in words, {"recipes": []}, error=error)
    return error.exit_code


def _command_first(words: list[str]) -> list[str]:
    """Lets `--json` and `--recipes DIR` stand before the command too."""
    count = 0
    while count < len(words) and words[count].partition("=")[0] in ("--json", "--recipes"):
        count += 2 if words[count] == "--recipes" else 1
    return [*words[count : count + 1], *words[:count], *words[count + 1 :]]


def _interrupt(number: int, frame: object) -> None:
    # CI systems send a second signal soon after the first. It must not cut the clean-up short.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    signal.alarm(30)
    raise KeyboardInterrupt
