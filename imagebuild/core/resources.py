"""The templates and helper scripts that ship with the tool."""

from functools import cache
from importlib.resources import files

from imagebuild.core.quoting import Code, template


@cache
def script(name: str) -> bytes:
    return (files(__package__) / "scripts" / name).read_bytes()


def render(template_name: str, /, **values: object) -> Code:
    return Code(template(_template_text(template_name)).render(values))


@cache
def _template_text(name: str) -> str:
    return (files(__package__) / "templates" / f"{name}.j2").read_text()
