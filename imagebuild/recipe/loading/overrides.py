"""Reading `--set PATH=VALUE` and `--source NAME=PATH`."""

import re
from collections.abc import Iterable
from pathlib import Path

from imagebuild.errors import SourceError, UsageError
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.loading import documents
from imagebuild.recipe.resolving.resolve import Overrides


def parse(settings: Iterable[str], sources: Iterable[str]) -> Overrides:
    return Overrides(tuple(map(_setting, settings)), dict(map(_source, sources)))


def _setting(typed: str) -> tuple[str, Value]:
    """A value is text, unless it is `null`, or a list or a mapping in YAML's brackets."""
    path, text = _pair(typed, "--set", "PATH=VALUE, as in --set rccl.tag=rocm-7.1.1")
    origin = Origin(option=f"--set {path}")
    if path.split(".")[0] == "extends":
        raise UsageError("a parent cannot be set", where=origin, remedy="Write a child recipe.")
    if re.fullmatch(r"null|\[(?!\[? ).*\]|\{(\S+: .*)?\}", text, re.DOTALL):
        return path, Value(documents.parse(text, origin).data, origin)
    return path, Value(text, origin)


def _source(typed: str) -> tuple[str, Path]:
    name, text = _pair(typed, "--source", "NAME=PATH, as in --source rccl=../rccl")
    path = Origin().path_to(text)
    if not (text and path.exists()):
        remedy = "Give a directory or an archive."
        raise SourceError(f"'{text}' does not exist", where=f"--source {name}", remedy=remedy)
    return name, path


def _pair(typed: str, option: str, form: str) -> tuple[str, str]:
    name, equals, text = typed.partition("=")
    if not (equals and all(name.split("."))):
        raise UsageError(f"{option} cannot take '{name}'", remedy=f"Write {form}.")
    return name.strip(), text
