"""How a request declares its options: each is a field, annotated with `Option` or `Argument`.

A field's type says what a program may pass. The command line passes text, or lists of text.
"""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from imagebuild.errors import UsageError
from imagebuild.events import Event
from imagebuild.host.home import variable_for

StrPath = str | Path
Texts = str | Sequence[str] | None
"""The value of a repeatable option: one, or several."""
Paths = StrPath | Sequence[StrPath] | None
Pairs = Texts | Mapping[str, StrPath]
"""Values of the form NAME=VALUE, or a mapping of names to values."""


@dataclass(frozen=True)
class Option:
    """The option `--field-name`."""

    help: str
    metavar: str | None = None
    minimum: int | None = None
    has_variable: bool = False
    """Whether IMAGEBUILD_FIELD_NAME gives its default."""
    short: str | None = None
    parser: Callable[[str], object] | None = None


@dataclass(frozen=True)
class Argument:
    help: str
    metavar: str
    names_a_recipe: bool = False


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a command is asked to do. A subclass's docstring is the rest of its --help."""

    on_event: Callable[[Event], object] | None = None


@dataclass(frozen=True)
class Parameter:
    """One argument or option of a request."""

    name: str
    type: Any
    default: Any
    """`dataclasses.MISSING` if it must be given."""
    declared: Option | Argument

    @property
    def variable(self) -> str | None:
        has_variable = isinstance(self.declared, Option) and self.declared.has_variable
        return variable_for(self.name) if has_variable else None

    def from_environment(self) -> str | list[str] | None:
        text = os.environ.get(self.variable) if self.variable else None
        if not text:
            return None
        return text.split(os.pathsep) if self.type == Paths else text


def parameters(request: type) -> list[Parameter]:
    """Return a request's arguments and options: its own first, and then those that it inherits."""
    fields = {each.name: each for each in dataclasses.fields(request)}
    names = [name for each in request.__mro__ for name in vars(each).get("__annotations__", ())]
    found = []
    for field in (fields[name] for name in dict.fromkeys(names) if name in fields):
        if get_origin(field.type) is Annotated:
            kind, declared = get_args(field.type)
            found.append(Parameter(field.name, kind, field.default, declared))
    return found


def require_type(parameter: Parameter, value: object) -> None:
    """Refuse a value of the wrong type. Convert nothing: `push="no"` must not publish."""
    from pydantic import ConfigDict, Field, TypeAdapter, ValidationError  # It is slow to import.

    kind = parameter.type
    if isinstance(parameter.declared, Option) and parameter.declared.minimum is not None:
        kind = Annotated[kind, Field(ge=parameter.declared.minimum)]
    try:
        TypeAdapter(kind, config=ConfigDict(strict=True)).validate_python(value)
    except ValidationError as error:
        reasons = dict.fromkeys(each["msg"] for each in error.errors())
        remedy = f"Check the argument, and {parameter.variable}." if parameter.variable else None
        message = f"invalid value for {parameter.name}"
        raise UsageError(message, details=reasons, remedy=remedy) from None


def texts(value: Paths | Pairs) -> list[str]:
    """Return the value of a repeatable option as the command line would have given it."""
    if isinstance(value, Mapping):
        return [f"{name}={each}" for name, each in value.items()]
    return [str(value)] if isinstance(value, str | Path) else list(map(str, value or ()))


def paths(value: Paths) -> list[Path]:
    return list(map(Path, texts(value)))


def path_or_none(value: StrPath | None) -> Path | None:
    return None if value is None else Path(value)


def text_or_none(value: StrPath | None) -> str | None:
    return None if value is None else str(value)
