"""`bump`, `outdated`, `lock` and `fetch`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from imagebuild.commands import loading, options, wiring
from imagebuild.errors import AnswerIsNo, ImagebuildError, Problem, UsageError, joined, suggestion
from imagebuild.events import Emit, Noted
from imagebuild.pins import locking
from imagebuild.pins.locking import Pin
from imagebuild.pins.resolver import PinResolver
from imagebuild.recipe import pip
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.stack import Stack
from imagebuild.tasks import TaskLog
from imagebuild.text.units import short
from imagebuild.update import bumping, rendered
from imagebuild.update.bumping import Bumped, Outdated
from imagebuild.update.workspace import Workspace, transaction

T = TypeVar("T")


@dataclass(frozen=True)
class ByRecipe(Generic[T]):
    """A command's answer for each recipe, and the errors of all recipes as one."""

    found: dict[str, T]
    error: ImagebuildError | None


def bump(
    emit: Emit,
    recipe: str,
    words: Sequence[str],
    *,
    latest: bool,
    dry_run: bool,
    source_dirs: Sequence[Path] | None,
    root: Path,
    folder: Path,
) -> tuple[Bumped, Sequence[Path]]:
    """Change versions in a recipe. Return what changed, and the files that were written."""
    wanted = _wanted_versions(words, latest)
    project = loading.open_project(emit, folder, root)
    path = project.locate(recipe)
    if not project.has_file(recipe):
        remedy = f"Name {path.stem}: all its variants will follow."
        raise UsageError(f"{recipe} is a matrix variant, with no file of its own", remedy=remedy)
    resolver = PinResolver(wiring.services(emit, source_dirs))

    def bump_and_save(now: Project) -> tuple[Bumped, Sequence[Path]]:
        bumped = bumping.bump(Workspace(now, now.locate(recipe)), wanted, resolver)
        if not bumped.own:
            return bumped, []
        keeps_dockerfiles = root != options.DOCKERFILES or bool(rendered.names_under(root))
        return bumped, bumped.workspace.save(root, render_new=keeps_dockerfiles, dry_run=dry_run)

    try:
        return transaction(project, bump_and_save)
    except ImagebuildError:
        emit(Noted("no file was changed"))
        raise


def outdated(
    emit: Emit,
    recipes: Sequence[str] | None,
    *,
    every: bool,
    source_dirs: Sequence[Path] | None,
    folder: Path,
) -> ByRecipe[list[Outdated]]:
    """List the newer versions of each component. With no name, do so for all recipes."""
    project = loading.open_project(emit, folder)
    loaded = loading.load_recipes(emit, project, recipes, every or not recipes)
    services = wiring.services(emit, source_dirs)
    found = {}
    errors = [loaded.error]
    for recipe in loaded.recipes:
        for stack in recipe.stacks:
            components = list(bumping.outdated(Workspace(project, recipe.path), stack, services))
            found[stack.name] = components
            errors += (component.error for component in components)
    return ByRecipe(found, joined(errors))


def lock(
    emit: Emit,
    words: Sequence[str] | None,
    *,
    every: bool,
    update: bool,
    check: bool,
    source_dirs: Sequence[Path] | None,
    root: Path,
    folder: Path,
) -> ByRecipe[list[Pin]]:
    """Complete, update or check locks. With `update`, `words` may also name components."""
    options.at_most_one(update=update, check=check)
    project = loading.open_project(emit, folder, root)
    names, components = _split(project, words or [], every) if update else (words, [])
    loaded = loading.load_recipes(emit, project, names, every)
    known = {name for stack in loaded.stacks for name in _updatable(stack)}
    unknown = sorted(set(components) - known)
    if unknown and loaded.stacks:
        name = unknown[0]
        raise UsageError(f"there is no component '{name}'", remedy=suggestion(name, known))
    resolver = PinResolver(wiring.services(emit, source_dirs))

    def lock_and_save(path: Path, now: Project) -> list[Pin]:
        workspace = Workspace(now, now.locate(path.stem) if now.is_shipped(path) else path)
        pins = locking.lock(workspace.targets(), resolver, components if update else None)
        workspace.save(root, render_new=False)
        return pins

    found = {}
    errors = [loaded.error]
    problems: list[Problem] = []
    # Parents come first, because their children inherit their pins.
    for recipe in sorted(loaded.recipes, key=lambda recipe: len(recipe.lineage)):
        try:
            if check:
                pins = locking.check(Workspace(project, recipe.path).targets(), resolver)
                problems += _problems(recipe.name, pins)
            else:
                pins = transaction(project, partial(lock_and_save, recipe.path))
            found[recipe.name] = pins
        except ImagebuildError as error:
            errors.append(error)
    if problems:
        errors.append(AnswerIsNo.of(problems))
    return ByRecipe(found, joined(errors))


def fetch(
    emit: Emit,
    recipes: Sequence[str] | None,
    *,
    every: bool,
    no_base: bool,
    settings: Sequence[str] | None,
    source_dirs: Sequence[Path] | None,
    locked: bool,
    folder: Path,
) -> ByRecipe[dict[str, str]]:
    """Bring sources and bases to this machine. Return their pins, by component."""
    project = loading.open_project(emit, folder)
    changes = overrides.parse(settings or (), ())
    loaded = loading.load_recipes(emit, project, recipes, every, changes)
    services = wiring.services(emit, source_dirs)
    resolver = PinResolver(services, locked)
    found = {}
    errors = [loaded.error]
    for target in wiring.targets(project, loaded.recipes, writable=not changes):
        name = target.stack.name
        tasks = TaskLog(services, name)
        try:
            found[name] = locking.fetch(target, resolver, tasks, with_base=not no_base)
        except ImagebuildError as error:
            errors.append(error)
    return ByRecipe(found, joined(errors))


def old_and_new(pin: Pin) -> str:
    """Return "locked -> upstream" in short form, or only the one that the pin has."""
    if pin.is_pip:
        moved = pip.changes(pin.locked or "", pin.upstream or "")
        return ", ".join(f"{name} {' -> '.join(filter(None, pair))}" for name, *pair in moved)
    return " -> ".join(short(each) for each in (pin.locked, pin.upstream) if each)


def _updatable(stack: Stack) -> Iterator[str]:
    """Yield the names that `lock --update` takes."""
    yield from (*stack.images, *stack.components)
    for source in stack.apt_sources:
        yield from (source.name, source.pin_name)
    for group in stack.pip_groups.values():
        yield from ("pip", group.name)


def _wanted_versions(words: Sequence[str], latest: bool) -> dict[str, str | None]:
    """Read COMPONENT VERSION pairs. With `latest`, read components, and give each None."""
    if not latest and (len(words) % 2 or not all(words)):
        raise UsageError(
            f"{words[-1] or words[0]} lacks a version",
            remedy="Write a version after each component, or give --latest.",
        )
    names = words if latest else words[::2]
    if len(set(names)) != len(names):
        raise UsageError("a component is named twice", remedy="Give each one version.")
    if latest:
        return dict.fromkeys(names)
    return dict(zip(names, words[1::2], strict=True))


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


def _problems(name: str, pins: Sequence[Pin]) -> Iterator[Problem]:
    """Yield what `lock --check` reports for the recipe `name`."""
    for pin in pins:
        remedy = f"Run `imagebuild lock {name}`."
        if pin.status == "moved":
            remedy = f"To follow it, run `imagebuild lock {pin.recipe} --update {pin.component}`."
            yield Problem(f"{name}: {pin.subject} has moved: {old_and_new(pin)}", remedy=remedy)
        elif pin.status == "missing":
            yield Problem(f"{name}: the lock has no pin for {pin.subject}", remedy=remedy)
        elif pin.status == "stale":
            yield Problem(f"{name}: the lock has a stale pin for {pin.subject}", remedy=remedy)
