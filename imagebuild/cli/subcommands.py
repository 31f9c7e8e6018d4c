"""Building a subcommand of the command line from its request class."""

import dataclasses
import inspect
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from imagebuild.cli import output, progress
from imagebuild.commands.command import Caller
from imagebuild.commands.options import Argument, Option, Pairs, Parameter, Paths, Texts
from imagebuild.commands.table import Listing

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_JSON = "Print one JSON document, on failure too."


@cache
def build(listing: Listing) -> Any:
    """Return the subcommand that parses a request, runs it, and prints its answer."""
    command = listing.load()
    formats = {**command.formats} if listing.is_interactive else {**command.formats, "json": _JSON}
    switches = [Parameter(name, bool, False, Option(text)) for name, text in formats.items()]

    def run(**given: Any) -> None:
        chosen = [name for name in formats if given.pop(name)]
        with progress.shown() as emit:
            answer = command.answer(command.request(**given), Caller(emit))
        if listing.is_interactive:  # Its result may use the terminal, now that progress does not.
            raise typer.Exit(answer.result())
        for name in chosen:
            answer = answer.formats.get(name, answer)
        output.reply(answer, as_document="json" in chosen)

    signature = inspect.Signature([_for_typer(each) for each in (*command.parameters, *switches)])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    # \b keeps the lines of a paragraph apart.
    details = inspect.cleandoc(command.__doc__ or "").replace("Example", "\b\nExample")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(listing.name, help=f"{listing.summary}\n\n{details}", context_settings=SETTINGS)(
        run
    )
    return typer.main.get_command(app)


def _for_typer(parameter: Parameter) -> inspect.Parameter:
    declared, kind = parameter.declared, _typed_as(parameter.type)
    described: Any
    if isinstance(declared, Argument):
        complete = _recipe_names if declared.names_a_recipe else None
        described = typer.Argument(
            metavar=declared.metavar, help=declared.help, autocompletion=complete
        )
    else:
        flag = parameter.name.rstrip("_").replace("_", "-")  # `from` is a keyword in Python.
        flags = [f"--{flag}/--no-{flag}" if parameter.type == bool | None else f"--{flag}"]
        notes = ["Repeatable."] if kind == list[str] else []
        notes += [f"[env var: {parameter.variable}]"] if parameter.variable else []
        described = typer.Option(
            *flags,
            *filter(None, [declared.short]),
            metavar=declared.metavar,
            help=" ".join([declared.help, *notes]),
            min=declared.minimum,
            parser=declared.parser,
            show_default=bool(parameter.default),
        )
    is_required = parameter.default is dataclasses.MISSING
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if is_required else parameter.default,
        annotation=Annotated[kind, described],
    )


def _typed_as(kind: Any) -> Any:
    """Return the one form in which the command line takes a value that a program has several of."""
    if kind in (Texts, Paths, Pairs):
        return list[str]
    return kind if get_origin(kind) is Literal else next(iter(get_args(kind)), kind)


def _recipe_names(ctx: typer.Context, incomplete: str) -> list[str]:
    """Return the recipe names that complete a word, for shell completion."""
    from imagebuild.pipeline.loading import RECIPES
    from imagebuild.recipe.loading.project import Project

    names = Project(Path(ctx.params.get("recipes") or RECIPES)).available()
    return [name for name in names if name.startswith(incomplete)]
