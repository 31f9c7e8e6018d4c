import typer

from imagebuild.cli.main import app
from tests.support import option_reference


def test_the_option_reference_is_up_to_date():
    assert option_reference.PAGE.read_text() == option_reference.text(), (
        "Run `python -m tests.support.option_reference`."
    )


def test_every_argument_and_option_has_help():
    commands = typer.main.get_command(app).commands.items()
    assert [(name, p.name) for name, each in commands for p in each.params if not p.help] == []
