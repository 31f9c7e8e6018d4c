"""`bump`, `outdated`, `lock` and `fetch`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from imagebuild.cli import options as opt
from imagebuild.cli import output
from imagebuild.errors import AnswerIsNo, ImagebuildError, Problem, UsageError, joined, suggestion
from imagebuild.events import Noted

if TYPE_CHECKING:
    from imagebuild.pins.locking import Pin
    from imagebuild.recipe.loading.project import Project
    from imagebuild.update.bumping import Outdated


def bump(
    recipe: opt.OneRecipe,
    words: Annotated[
        list[str],
        Argument(
            metavar="COMPONENT VERSION...", help="A component, or `base`, and its new version."
        ),
    ],
    latest: Annotated[
        bool, Option("--latest", help="In place of versions: the newest that the rules allow.")
    ] = False,
    dry_run: opt.DryRun = False,
    source_dirs: opt.SourceDirs = None,
    root: opt.Output = opt.DOCKERFILES,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Change a version, pin it, try the rules and the patches, and render again: all or nothing.

    A version may be a tag, a branch or a commit. Name several where they must move together.

    \b
    Examples:
      imagebuild bump v25.10-ainic ainic 1.117.5-a-56 --source-dir /mnt/bundles
      imagebuild bump v25.09-ainic rccl rocm-7.1.0 anp v1.3.0
      imagebuild bump v25.10-ainic base --latest --dry-run
    """
    from imagebuild.cli import differences, loading, wiring
    from imagebuild.pins.resolver import PinResolver
    from imagebuild.report.difference import document
    from imagebuild.update import bumping
    from imagebuild.update.workspace import Workspace, transaction

    if not latest and (len(words) % 2 or not all(words)):
        raise UsageError(
            f"{words[-1] or words[0]} lacks a version", remedy="Give one, or --latest."
        )
    pairs = zip(words[::2], words[1::2], strict=False)
    wanted: dict[str, str | None] = dict.fromkeys(words) if latest else dict(pairs)
    if len(wanted) * (1 if latest else 2) != len(words):
        raise UsageError("a component is named twice", remedy="Give each one version.")
    project = loading.project(folder, root)
    path = project.locate(recipe)
    if not project.has_file(recipe):
        remedy = f"Name {path.stem}: all its variants will follow."
        raise UsageError(f"{recipe} is a variant, with no file of its own", remedy=remedy)
    with wiring.services(source_dirs) as services:
        resolver = PinResolver(services)

        def bump_and_save(now: "Project") -> tuple[bumping.Bumped, Sequence[Path]]:
            bumped = bumping.bump(Workspace(now, now.locate(recipe)), wanted, resolver)
            if not bumped.own:
                return bumped, []
            return bumped, bumped.workspace.save(root, render_new=True, dry_run=dry_run)

        try:
            bumped, files = transaction(project, bump_and_save)
        except ImagebuildError:
            services.emit(Noted("no file was changed"))
            raise

    text = [line for each in bumped.own for line in (each.b, *differences.lines(each))]
    for each in bumped.followers:
        text.append(f"{each.b} follows, and rebuilds {', '.join(each.rebuilds) or 'nothing'}")
    text += [f"{name} does not follow: it has a version of its own" for name in bumped.unaffected]
    text += [f"{'would write' if dry_run else 'wrote'} {path}" for path in files]
    answer = {
        "recipes": [{"name": each.b, **document(each)} for each in bumped.own],
        "followers": [{"name": each.b, **document(each)} for each in bumped.followers],
        "files": files,
        "dry_run": dry_run,
    }
    output.reply(as_json, answer, text or ["nothing to change"])


def outdated(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    source_dirs: opt.SourceDirs = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """List newer versions from git tags, registry tags and --source-dir. By default, for all.

    \b
    Example:
      imagebuild outdated v25.10-ainic --source-dir /mnt/bundles
    """
    from imagebuild.cli import loading, wiring
    from imagebuild.update import bumping
    from imagebuild.update.workspace import Workspace

    project = loading.project(folder)
    loaded = loading.load(project, recipes, every or not recipes)
    with wiring.services(source_dirs) as services:
        found = {
            stack.name: list(bumping.outdated(Workspace(project, each.path), stack, services))
            for each in loaded.recipes
            for stack in each.stacks
        }
    listed = [
        {"name": name, "components": [_outdated_document(each) for each in own]}
        for name, own in found.items()
    ]
    text = (line for name, own in found.items() for line in (name, *output.table(_rows(own), "  ")))
    errors = [loaded.error, *(each.error for own in found.values() for each in own)]
    output.reply(as_json, {"recipes": listed}, text, joined(errors))


def lock(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="RECIPE... [COMPONENT]...", autocompletion=opt.recipe_names, show_default=False
        ),
    ] = None,
    every: opt.All = False,
    update: Annotated[
        bool,
        Option("--update", help="Move pins to upstream: all, or those of the components named."),
    ] = False,
    check: Annotated[
        bool,
        Option("--check", help="Write nothing; exit 1 if a pin is missing, stale or has moved."),
    ] = False,
    source_dirs: opt.SourceDirs = None,
    root: opt.Output = opt.DOCKERFILES,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Pin the base, tags, branches and archives. Dockerfiles that exist are rendered again.

    \b
    Examples:
      imagebuild lock v25.11-ainic --source-dir /mnt/bundles
      imagebuild lock v25.11-ainic --update rccl
      imagebuild lock --all --check
    """
    from imagebuild.cli import loading, wiring
    from imagebuild.pins import locking
    from imagebuild.pins.resolver import PinResolver
    from imagebuild.update.workspace import Workspace, transaction

    opt.at_most_one(update=update, check=check)
    project = loading.project(folder, root)
    names, components = _split(project, words or [], every) if update else (words, [])
    loaded = loading.load(project, names, every)
    known = {name for stack in loaded.stacks for name in (*stack.images, *stack.components)}
    for name in sorted(set(components) - known) if loaded.stacks else ():
        raise UsageError(f"there is no component '{name}'", remedy=suggestion(name, known))
    found: dict[str, list[Pin]] = {}
    errors = [loaded.error]
    with wiring.services(source_dirs) as services:
        resolver = PinResolver(services)

        def lock_and_save(path: Path, now: "Project") -> list["Pin"]:
            workspace = Workspace(now, now.locate(path.stem) if now.is_shipped(path) else path)
            pins = locking.lock(workspace.targets(), resolver, components if update else None)
            workspace.save(root, render_new=False)
            return pins

        for recipe in sorted(loaded.recipes, key=lambda recipe: len(recipe.lineage)):
            try:
                if check:
                    pins = locking.check(Workspace(project, recipe.path).targets(), resolver)
                else:
                    pins = transaction(project, partial(lock_and_save, recipe.path))
                found[recipe.name] = pins
            except ImagebuildError as error:
                errors.append(error)

    problems = [p for name, pins in found.items() for p in _problems(name, pins)] if check else []
    listed = [{"name": name, "pins": [asdict(pin) for pin in pins]} for name, pins in found.items()]
    text = (line for name, pins in found.items() for line in _locked(name, pins, check))
    error_ = joined([*errors, AnswerIsNo.of(problems) if problems else None])
    output.reply(as_json, {"recipes": listed}, text, error_)


def fetch(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    no_base: Annotated[bool, Option("--no-base", help="Only sources. It needs no engine.")] = False,
    settings: opt.Settings = None,
    source_dirs: opt.SourceDirs = None,
    locked: opt.Locked = False,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Bring the sources and the base to this machine, for `build --offline`.

    \b
    Example:
      imagebuild fetch v25.11-ainic --source-dir /mnt/bundles
    """
    from imagebuild.cli import loading, wiring
    from imagebuild.pins import locking
    from imagebuild.pins.resolver import PinResolver
    from imagebuild.recipe.loading import overrides
    from imagebuild.tasks import TaskLog

    project, changes = loading.project(folder), overrides.parse(settings or (), ())
    loaded = loading.load(project, recipes, every, changes)
    fetched, errors = {}, [loaded.error]
    with wiring.services(source_dirs) as services:
        resolver = PinResolver(services, locked)
        for target in wiring.targets(project, loaded.recipes, writable=not changes):
            name = target.stack.name
            try:
                fetched[name] = locking.fetch(
                    target, resolver, TaskLog(services, name), with_base=not no_base
                )
            except ImagebuildError as error:
                errors.append(error)
    listed = [{"name": name, "fetched": pins} for name, pins in fetched.items()]
    text = (f"{name}: fetched {', '.join(pins) or 'nothing'}" for name, pins in fetched.items())
    output.reply(as_json, {"recipes": listed}, text, joined(errors))


def _split(project: "Project", words: list[str], every: bool) -> tuple[list[str], list[str]]:
    """The recipes and the components among the words around --update."""
    recipes = [] if every else [word for word in words if project.has(word)] or words[:1]
    known = (
        {name for stack in project.load(recipes[0]).stacks for name in stack.components}
        if recipes
        else ()
    )
    recipes = [*recipes[:1], *(word for word in recipes[1:] if word not in known)]
    components = list(words)
    for word in recipes:
        components.remove(word)
    return recipes, components


def _locked(name: str, pins: Sequence["Pin"], check: bool) -> Iterator[str]:
    done = {"missing": "added", "moved": "moved", "stale": "dropped"}
    changed = [pin for pin in pins if pin.status != "ok"]
    if not changed:
        yield f"{name}: {'all pins hold' if check else 'the lock is unchanged'}"
    elif not check:
        yield name
        yield from output.table(((done[p.status], p.subject, _move(p)) for p in changed), "  ")


def _problems(name: str, pins: Sequence["Pin"]) -> Iterator[Problem]:
    for pin in pins:
        remedy = f"Run `imagebuild lock {name}`."
        if pin.status == "moved":
            remedy = f"To follow it, run `imagebuild lock {pin.recipe} --update {pin.component}`."
            yield Problem(f"{name}: {pin.subject} has moved: {_move(pin)}", remedy=remedy)
        elif pin.status == "missing":
            yield Problem(f"{name}: the lock has no pin for {pin.subject}", remedy=remedy)
        elif pin.status == "stale":
            yield Problem(f"{name}: the lock has a stale pin for {pin.subject}", remedy=remedy)


def _move(pin: "Pin") -> str:
    from imagebuild.text.units import short

    return " -> ".join(short(each) for each in (pin.locked, pin.upstream) if each)


def _outdated_document(found: "Outdated") -> dict[str, object]:
    newer = [asdict(release) for release in found.newer]
    return {"name": found.component, "current": found.current, "newer": newer, "note": found.note}


def _rows(found: Sequence["Outdated"]) -> Iterator[tuple[str, str, str]]:
    for each in found:
        allowed = ", ".join(release.version for release in each.newer if not release.forbidden)
        note = f"({'could not be listed' if each.error else each.note})" if each.note else ""
        said = note or allowed or ("" if each.newer else "up to date")
        yield each.component, (each.current or "")[:24], said
        yield from (
            ("", "", f"{r.version} is forbidden: {r.forbidden}") for r in each.newer if r.forbidden
        )
