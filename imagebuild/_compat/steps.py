"""The steps of release 0.1, which held Dockerfile text. The text is read into operations."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from imagebuild.recipe.stack import Component, OwnDockerfile
from imagebuild.steps import compiler_cache, rendering
from imagebuild.steps.operations import (
    AddFiles,
    AddSource,
    From,
    Operation,
    Run,
    Verbatim,
    add_scripts,
)
from imagebuild.steps.step import Step as NewStep
from imagebuild.text import dockerfile
from imagebuild.text.quoting import Code

_DERIVED_FIELDS = ("fragment", "files", "imports", "variables")
_SECRET = re.compile(r"--mount=type=secret,id=(\w+),required=true")
_ASSIGNMENT = re.compile(r"\w+=")


class _AlsoNewSteps(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return super().__instancecheck__(instance) or (
            cls is Step and isinstance(instance, NewStep)
        )


@dataclass(frozen=True)
class Step(metaclass=_AlsoNewSteps):
    """A step given as text. It has every attribute of today's Step, so it works in its place."""

    name: str
    fragment: str
    files: Mapping[str, bytes]
    outputs: tuple[str, ...]
    imports: Mapping[str, str] = field(default_factory=dict)
    component: Component | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    script: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    own: OwnDockerfile | None = None
    needs_buildkit: bool = False

    @property
    def operations(self) -> tuple[Operation, ...]:
        return _read(self.fragment, compiles=self.component is not None)


@dataclass(frozen=True)
class Piece:
    """Some instructions, with the files and the stages of other steps that they name."""

    text: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)
    imports: Mapping[str, str] = field(default_factory=dict)

    def __add__(self, other: "Piece") -> "Piece":
        files = {**self.files, **other.files}
        return Piece(self.text + other.text, files, {**self.imports, **other.imports})


def let_new_steps_be_replaced() -> None:
    """Let `dataclasses.replace` change the fields that today's Step derives from its operations."""
    initialize = NewStep.__init__

    def initialize_with_old_fields(self: NewStep, *args: Any, **kwargs: Any) -> None:
        changes = {name: kwargs.pop(name) for name in _DERIVED_FIELDS if name in kwargs}
        initialize(self, *args, **kwargs)
        if changes:
            vars(self).update({name: getattr(self, name) for name in _DERIVED_FIELDS} | changes)
            vars(self)["operations"] = _read(self.fragment, compiles=self.component is not None)

    NewStep.__init__ = initialize_with_old_fields  # type: ignore[method-assign]


def copy_scripts(
    folder: str, helpers: Iterable[str], others: Mapping[str, bytes] | None = None
) -> Piece:
    """Return the instruction that copies the helper scripts and `others` into `folder`."""
    operation = add_scripts(folder, helpers, others)
    return Piece(rendering.render([operation]), operation.files)


def around(fragment: str, step: NewStep, earlier: str | None) -> str:
    """Return the fragment of a compile with a compiler cache added."""
    operations = _read(fragment, compiles=True)
    return rendering.render(compiler_cache.added_to(operations, step, earlier))


def _read(fragment: str, *, compiles: bool) -> tuple[Operation, ...]:
    """Return operations that render as exactly `fragment`.

    Only the instructions that today's code looks for get a type. The rest stay verbatim.
    """
    operations: list[Operation] = []
    position = 0
    for instruction in dockerfile.instructions(fragment):
        position += len(instruction.text)
        for guess in _guesses(instruction, compiles=compiles):
            text = rendering.render([guess])
            if instruction.text.endswith(text):
                comments = instruction.text.removesuffix(text)
                operations += [Verbatim(comments), guess]
                break
        else:
            operations.append(Verbatim(instruction.text))
    return (*operations, Verbatim(fragment[position:]))


def _guesses(instruction: dockerfile.Instruction, *, compiles: bool) -> Iterator[Operation]:
    """Yield the operations that an instruction may stand for, the most exact first."""
    match instruction.keyword, instruction.flags, instruction.words:
        case "FROM", (), (parent, "AS", stage):
            yield From(parent, stage)
        case "COPY", (flag,), (folder, _) if flag.endswith(".source"):
            yield AddSource(flag.removeprefix("--from="), folder)
        case "COPY", (), (*paths, folder):
            files = dict.fromkeys(paths, b"")
            yield AddFiles(folder.removesuffix("/"), files)
            yield AddFiles(folder.removesuffix("/"), {}, unkeyed_files=files)
        case "RUN", _, _:
            if found := re.search(r"(?ms)^RUN (.*)\n", instruction.text):
                yield from _run_guesses(found[1], compiles=compiles)
                yield Run((Code(found[1]),))


def _run_guesses(text: str, *, compiles: bool) -> Iterator[Run]:
    try:
        words = shlex.split(text.replace("\\\n", " "))
    except ValueError:
        return
    secrets = tuple(found[1] for found in map(_SECRET.fullmatch, words) if found)
    words = words[len(secrets) :]
    pairs = [word.split("=", 1) for word in takewhile(_ASSIGNMENT.match, words)]
    for inline in range(len(pairs) + 1):
        yield Run(
            tuple(words[len(pairs) :]),
            variables=dict(pairs[inline:]),
            inline_variables=dict(pairs[:inline]),
            secrets=secrets,
            is_compile=compiles and "PREFIX" in dict(pairs[:1]),
        )
