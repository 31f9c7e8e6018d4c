"""Reading `--set PATH=VALUE` and `--source NAME=PATH`."""

import re
from collections.abc import Iterable
from pathlib import Path

from imagebuild.errors import SourceError, UsageError
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.loading import documents
from imagebuild.recipe.resolving.resolve import Overrides


def parse(settings: Iterable[str], sources: Iterable[str]) -> Overrides:
    return Overrides(tuple(map(_parse_setting, settings)), dict(map(_parse_source, sources)))


def _parse_setting(typed: str) -> tuple[str, Value]:
    """Parse one `--set`. The value is text, unless it is `null`, `[a, b]` or `{a: b}`."""
    path, text = _split_pair(typed, "--set", "PATH=VALUE, as in --set rccl.tag=rocm-7.1.1")
    origin = Origin(option=f"--set {path}")
    if path.split(".")[0] == "extends":
        raise UsageError(
            "--set cannot change `extends`",
            where=origin,
            remedy="Write a recipe that extends the other parent.",
        )
    if re.fullmatch(r"null|\[(?!\[? ).*\]|\{(\S+: .*)?\}", text, re.DOTALL):
        return path, Value(documents.parse(text, origin).data, origin)
    return path, Value(text, origin)


def _parse_source(typed: str) -> tuple[str, Path]:
    name, text = _split_pair(typed, "--source", "NAME=PATH, as in --source rccl=../rccl")
    path = Origin().path_to(text)
    if not (text and path.exists()):
        remedy = "Give a directory or an archive."
        raise SourceError(f"'{text}' does not exist", where=f"--source {name}", remedy=remedy)
    return name, path


def _split_pair(typed: str, option: str, form: str) -> tuple[str, str]:
    """Split `NAME=VALUE`. Raise UsageError, showing `form`, if `typed` has another shape."""
    name, equals, text = typed.partition("=")
    if not (equals and all(name.split("."))):
        raise UsageError(f"{option} cannot take '{name}'", remedy=f"Write {form}.")
    return name.strip(), text
