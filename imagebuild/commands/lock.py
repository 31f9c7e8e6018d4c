"""`imagebuild lock`."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from imagebuild.commands import requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Argument, Option, Paths, paths, texts
from imagebuild.errors import AnswerIsNo, ImagebuildError, Problem, UsageError, joined, suggestion
from imagebuild.pins import locking
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import loading, wiring
from imagebuild.recipe import pip
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.stack import Stack
from imagebuild.results.versions import LockedRecipe, Pin
from imagebuild.text.table import table
from imagebuild.text.units import short
from imagebuild.update.workspace import Workspace, transaction


@dataclass(frozen=True)
class LockRequest(requests.WithDockerfiles):
    """Existing Dockerfiles are rendered again.

    Examples:
      imagebuild lock v25.11-ainic --source-dir /mnt/bundles
      imagebuild lock v25.11-ainic --update rccl
      imagebuild lock --all --check
    """

    names: Annotated[
        Paths,
        Argument(
            "The recipes and, with --update, the components to update.",
            "RECIPE|COMPONENT",
            names_a_recipe=True,
        ),
    ] = None
    _: KW_ONLY
    all: requests.All = False
    update: Annotated[
        bool, Option("Resolve pins again: those of the named components, or else all.")
    ] = False
    check: Annotated[
        bool, Option("Write nothing; exit 1 if a pin is missing, stale or has moved.")
    ] = False
    source_dir: requests.SourceDirs = None


def run(request: LockRequest, caller: Caller) -> Answer[list[LockedRecipe]]:
    values.at_most_one(update=request.update, check=request.check)
    project, words = request.open_project(caller), texts(request.names)
    names, components = _split(project, words, request.all) if request.update else (words, [])
    loaded = loading.load_recipes(caller.emit, project, names, request.all)
    known = {name for stack in loaded.stacks for name in _updatable(stack)}
    unknown = sorted(set(components) - known)
    if unknown and loaded.stacks:
        name = unknown[0]
        raise UsageError(f"there is no component '{name}'", remedy=suggestion(name, known))
    resolver = PinResolver(wiring.services(caller.emit, paths(request.source_dir)))

    def lock_and_save(path: Path, now: Project) -> list[Pin]:
        workspace = Workspace(now, now.locate(path.stem) if now.is_shipped(path) else path)
        pins = locking.lock(workspace.targets(), resolver, components if request.update else None)
        workspace.save(Path(request.output), render_new=False)
        return pins

    found = []
    errors = [loaded.error]
    problems: list[Problem] = []
    # Parents come first, because their children inherit their pins.
    for recipe in sorted(loaded.recipes, key=lambda recipe: len(recipe.lineage)):
        try:
            if request.check:
                pins = locking.check(Workspace(project, recipe.path).targets(), resolver)
                problems += _problems(recipe.name, pins)
            else:
                pins = transaction(project, partial(lock_and_save, recipe.path))
            found.append(LockedRecipe(recipe.name, pins))
        except ImagebuildError as error:
            errors.append(error)
    if problems:
        errors.append(AnswerIsNo.of(problems))
    text = [line for each in found for line in _lines(each.name, each.pins, request.check)]
    return Answer(found, text, joined(errors), {"recipes": found})


def _split(project: Project, words: Sequence[str], every: bool) -> tuple[list[str], list[str]]:
    """Sort the arguments of `lock --update` into recipes and components."""
    if every or not words:
        return [], list(words)
    first, *others = [word for word in words if project.has(word)] or words[:1]
    # After the first recipe, a word that is both a recipe and a component means the component.
    known = {name for stack in project.load(first).stacks for name in stack.components}
    recipes = [first, *(word for word in others if word not in known)]
    components = list(words)
    for word in recipes:
        components.remove(word)
    return recipes, components


def _updatable(stack: Stack) -> Iterator[str]:
    """Yield the names that `lock --update` takes."""
    yield from (*stack.images, *stack.components)
    for source in stack.apt_sources:
        yield from (source.name, source.pin_name)
    for group in stack.pip_groups.values():
        yield from ("pip", group.name)


def _problems(name: str, pins: Sequence[Pin]) -> Iterator[Problem]:
    """Yield what `lock --check` reports for the recipe `name`."""
    for pin in pins:
        remedy = f"Run `imagebuild lock {name}`."
        if pin.status == "moved":
            remedy = f"To follow it, run `imagebuild lock {pin.recipe} --update {pin.component}`."
            yield Problem(f"{name}: {pin.subject} has moved: {_old_and_new(pin)}", remedy=remedy)
        elif pin.status == "missing":
            yield Problem(f"{name}: the lock has no pin for {pin.subject}", remedy=remedy)
        elif pin.status == "stale":
            yield Problem(f"{name}: the lock has a stale pin for {pin.subject}", remedy=remedy)


def _lines(name: str, pins: Sequence[Pin], check: bool) -> Iterator[str]:
    done = {"missing": "added", "moved": "moved", "stale": "dropped"}
    rows = [
        (done[pin.status], pin.subject, _old_and_new(pin)) for pin in pins if pin.status != "ok"
    ]
    if not rows:
        yield f"{name}: {'all pins hold' if check else 'the lock is unchanged'}"
    elif not check:
        yield name
        yield from table(rows, "  ")


def _old_and_new(pin: Pin) -> str:
    """Return "locked -> upstream" in short form, or only the one that the pin has."""
    if pin.is_pip:
        moved = pip.changes(pin.locked or "", pin.upstream or "")
        return ", ".join(f"{name} {' -> '.join(filter(None, pair))}" for name, *pair in moved)
    return " -> ".join(short(each) for each in (pin.locked, pin.upstream) if each)


lock = Command(LockRequest, run)
