"""Generate docs/options.md from the commands. Run `python -m tests.support.option_reference`."""

import inspect

import typer

from imagebuild.cli.main import app
from tests.support.project import ROOT

PAGE = ROOT / "docs/options.md"

HEAD = """\
# Options

Every command's arguments and options, as `imagebuild COMMAND --help` gives them. [Commands](commands.md) has the exit
codes and the JSON. In [Python](python.md), the options are keyword arguments.

This page is generated. To change it, edit the help text, and run `python -m tests.support.option_reference`.
"""  # noqa: E501


def text():
    root = typer.main.get_command(app)
    links = ", ".join(f"[{name}](#{name})" for name in root.commands)
    lines = [HEAD, links, "", "## Before the command", "", *_table(root)]
    for name, command in root.commands.items():
        lines += ["", f"## {name}", "", *_description(command), *_table(command)]
    return "\n".join(lines) + "\n"


def _description(command):
    """Yield the help text. A paragraph that the help does not rewrap becomes a code block."""
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        if paragraph.startswith("\b"):
            indented = [line for line in paragraph.splitlines() if line.startswith("  ")]
            yield from ("```sh", *(line.strip() for line in indented), "```")
        else:
            yield " ".join(paragraph.split())
        yield ""


def _table(command):
    yield "| Option | Meaning | Default |"
    yield "|---|---|---|"
    for parameter in command.params:
        cells = (f"`{_usage(parameter)}`", parameter.help or "", _default(parameter))
        yield "| " + " | ".join(_escaped(cell) for cell in cells) + " |"


def _usage(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return names
    return f"{names} {parameter.metavar}"


def _default(parameter):
    if parameter.envvar:
        return f"`${parameter.envvar}`"
    if parameter.default is None or parameter.default is False:
        return ""
    return f"`{parameter.default}`"


def _escaped(cell):
    return cell.replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(text())
