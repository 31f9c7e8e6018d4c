"""`list`, `lint` and `show`. None needs a network or an engine."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.commands import loading
from imagebuild.commands.loading import Loaded
from imagebuild.errors import ImagebuildError
from imagebuild.events import Emit
from imagebuild.pin_types import Lock
from imagebuild.pins import stated
from imagebuild.pins.locks import LockFile
from imagebuild.recipe import pip, tags
from imagebuild.recipe.document import Value
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.source import Lockable
from imagebuild.recipe.stack import Stack
from imagebuild.text.secrets import without_secrets

# `show` leaves out these keys, which define a catalogue entry and are not settings of a recipe.
_CATALOG_KEYS = (
    "cases",
    "rules",
    "choices",
    "formats",
    "naming",
    "recognise",
    "files",
    "description",
)


@dataclass(frozen=True)
class Listed:
    """A recipe file, with its stacks or the reason that it does not load."""

    name: str
    path: Path
    shipped: bool
    stacks: Sequence[Stack] = ()
    error: ImagebuildError | None = None


@dataclass(frozen=True)
class Shown:
    """A resolved stack: its values by dotted path, and its pins by component."""

    name: str
    values: dict[str, Value]
    pins: dict[str, str | None]

    def as_document(self) -> dict[str, object]:
        values = [
            {"path": path, **_described(value), "items": list(map(_described, value.items))}
            for path, value in self.values.items()
        ]
        return {"name": self.name, "values": values, "pins": self.pins}


def _described(value: Value) -> dict[str, object]:
    plain = json.loads(without_secrets(json.dumps(value.plain())))
    return {"value": plain, "file": value.origin.file, "line": value.origin.line}


def list_recipes(emit: Emit, *, folder: Path) -> list[Listed]:
    """Return the project's recipes and the shipped ones."""
    project = loading.open_project(emit, folder)
    listed = []
    for name, path in project.available().items():
        shipped = project.is_shipped(path)
        try:
            listed.append(Listed(name, path, shipped, project.load(path).stacks))
        except ImagebuildError as error:
            listed.append(Listed(name, path, shipped, error=error))
    return listed


def lint(
    emit: Emit,
    recipes: Sequence[str] | None,
    *,
    every: bool,
    settings: Sequence[str] | None,
    folder: Path,
) -> Loaded:
    """Check recipes, their locks and their tags. With no name, check all."""
    project = loading.open_project(emit, folder)
    changes = overrides.parse(settings or (), ())
    loaded = loading.load_recipes(emit, project, recipes, every or not recipes, changes)
    errors = dict(loaded.errors)
    valid = []
    for recipe in loaded.recipes:
        try:
            LockFile(project, recipe).read()
            for stack in recipe.stacks:
                tags.check(stack)
            valid.append(recipe)
        except ImagebuildError as error:
            errors[recipe.name] = error
    return Loaded(valid, errors)


def show(
    emit: Emit, recipe: str, *, settings: Sequence[str] | None, folder: Path, via_api: bool = False
) -> list[Shown]:
    """Return each of the recipe's stacks as it resolves."""
    project = loading.open_project(emit, folder)
    loaded = project.load(recipe, overrides.parse(settings or (), ()))
    if via_api:
        loading.require_one_variant(loaded.stacks)
    lock = LockFile(project, loaded).read()
    loading.emit_warnings(emit, loaded.stacks)
    return [Shown(stack.name, _values(stack), _pins(stack, lock)) for stack in loaded.stacks]


def _values(stack: Stack) -> dict[str, Value]:
    values = {}
    for path, value in stack.document.leaves():
        defines_entry = path[0] == "components" and len(path) > 2 and path[2] in _CATALOG_KEYS
        if not defines_entry:
            values[".".join(path)] = value
    return values


def _pins(stack: Stack, lock: Lock) -> dict[str, str | None]:
    known = stated.known(stack, lock)
    pins = {"base": known.base}
    for name, component in stack.components.items():
        if isinstance(component.source, Lockable):
            pins[name] = known.sources.get(name)
    for source in stack.apt_sources:
        if source.request:
            pins[source.pin_name] = known.apt_keys.get(source.name)
    for group in stack.pip_groups.values():
        pins[group.name] = pip.summary(known.pip[group.name]) if group.name in known.pip else None
    return pins
