"""The templates and helper scripts that ship with the tool."""

from functools import cache
from pathlib import Path

from imagebuild.text.quoting import Code, template

DATA = Path(__file__).parent
"""The folder that holds catalog/, ci/, launchers/, scripts/ and templates/."""


@cache
def script(name: str) -> bytes:
    """Return the content of a file in scripts/."""
    return (DATA / "scripts" / name).read_bytes()


def render(template_name: str, /, **values: object) -> Code:
    """Fill in a template of templates/. A value is quoted for the shell unless it is `Code`."""
    return Code(template(_template_text(template_name)).render(values))


@cache
def _template_text(name: str) -> str:
    return (DATA / "templates" / f"{name}.j2").read_text()
