"""Quoting text for a shell or a Dockerfile, and templates that quote their values."""

import re
import shlex
from functools import cache

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import SandboxedEnvironment


class Code(str):
    """Text that is already shell or Dockerfile syntax."""

    __slots__ = ()


def for_shell(value: object) -> Code:
    """Quote a value as one shell word, or a list as one word for each item."""
    if isinstance(value, Code):
        return value
    words = value if isinstance(value, list | tuple) else [value]
    return Code(shlex.join(map(str, words)))


def for_dockerfile(text: str) -> Code:
    """Quote text as one word of an ENV or LABEL instruction, so that nothing is expanded."""
    if re.fullmatch(r"[\w@%+:,./-]+", text, re.ASCII):
        return Code(text)
    return Code('"' + re.sub(r'([\\"$])', r"\\\1", text) + '"')


@cache
def template(text: str) -> Template:
    """Compile a template that quotes every value for the shell, unless the value is `Code`."""
    return _environment().from_string(text)


@cache
def _environment() -> SandboxedEnvironment:
    return SandboxedEnvironment(
        undefined=StrictUndefined,
        finalize=for_shell,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Jinja's own `{#` would swallow bash's `${#array[@]}`.
        comment_start_string="{##",
        comment_end_string="##}",
    )
