"""`bump`, `outdated`, `lock` and `fetch`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from imagebuild.cli import options as opt
from imagebuild.cli import output, progress
from imagebuild.text.units import short

if TYPE_CHECKING:
    from imagebuild.pins.locking import Pin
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
        bool,
        Option(
            "--latest", help="Name no versions, and take the newest that the version rules allow."
        ),
    ] = False,
    dry_run: opt.DryRun = False,
    source_dirs: opt.SourceDirs = None,
    root: opt.Output = opt.DOCKERFILES,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Change a version in a recipe, pin it, and update the project's rendered Dockerfiles.

    If a version rule or a patch fails, no file is changed. A version may be a tag, a branch or a
    commit. Name several components if they must change together.

    \b
    Examples:
      imagebuild bump v25.10-ainic ainic 1.117.5-a-56 --source-dir /mnt/bundles
      imagebuild bump v25.09-ainic rccl rocm-7.1.0 anp v1.3.0
      imagebuild bump v25.10-ainic base --latest --dry-run
    """
    from imagebuild.cli import differences
    from imagebuild.commands import pinning
    from imagebuild.report.difference import document

    with progress.shown() as emit:
        bumped, files = pinning.bump(
            emit,
            recipe,
            words,
            latest=latest,
            dry_run=dry_run,
            source_dirs=source_dirs,
            root=root,
            folder=folder,
        )
    text = []
    for each in bumped.own:
        text += [each.b, *differences.lines(each)]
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
    """List newer versions, and the branches and tags that have moved. By default, for all.

    \b
    Example:
      imagebuild outdated v25.10-ainic --source-dir /mnt/bundles
    """
    from imagebuild.commands import pinning

    with progress.shown() as emit:
        answer = pinning.outdated(
            emit, recipes, every=every, source_dirs=source_dirs, folder=folder
        )
    listed = []
    text = []
    for name, components in answer.found.items():
        listed.append({"name": name, "components": [_outdated_document(c) for c in components]})
        text += [name, *output.table(_outdated_rows(components), "  ")]
    output.reply(as_json, {"recipes": listed}, text, answer.error)


def lock(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="RECIPE... [COMPONENT]...",
            help="The recipes and, with --update, the components to update.",
            autocompletion=opt.recipe_names,
            show_default=False,
        ),
    ] = None,
    every: opt.All = False,
    update: Annotated[
        bool,
        Option("--update", help="Resolve pins again: those of the named components, or else all."),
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
    """Pin the base, sources, apt keys and pip packages. Existing Dockerfiles are rendered again.

    \b
    Examples:
      imagebuild lock v25.11-ainic --source-dir /mnt/bundles
      imagebuild lock v25.11-ainic --update rccl
      imagebuild lock --all --check
    """
    from imagebuild.commands import pinning

    with progress.shown() as emit:
        answer = pinning.lock(
            emit,
            words,
            every=every,
            update=update,
            check=check,
            source_dirs=source_dirs,
            root=root,
            folder=folder,
        )
    listed = []
    text: list[str] = []
    for name, pins in answer.found.items():
        listed.append({"name": name, "pins": [_pin_document(pin) for pin in pins]})
        text += _lock_lines(name, pins, check)
    output.reply(as_json, {"recipes": listed}, text, answer.error)


def fetch(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    no_base: Annotated[
        bool, Option("--no-base", help="Fetch only the sources. This needs no engine.")
    ] = False,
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
    from imagebuild.commands import pinning

    with progress.shown() as emit:
        answer = pinning.fetch(
            emit,
            recipes,
            every=every,
            no_base=no_base,
            settings=settings,
            source_dirs=source_dirs,
            locked=locked,
            folder=folder,
        )
    fetched = answer.found.items()
    listed = [{"name": name, "fetched": pins} for name, pins in fetched]
    text = [f"{name}: fetched {', '.join(pins) or 'nothing'}" for name, pins in fetched]
    output.reply(as_json, {"recipes": listed}, text, answer.error)


def _lock_lines(name: str, pins: Sequence["Pin"], check: bool) -> Iterator[str]:
    from imagebuild.commands.pinning import old_and_new

    done = {"missing": "added", "moved": "moved", "stale": "dropped"}
    rows = [(done[pin.status], pin.subject, old_and_new(pin)) for pin in pins if pin.status != "ok"]
    if not rows:
        yield f"{name}: {'all pins hold' if check else 'the lock is unchanged'}"
    elif not check:
        yield name
        yield from output.table(rows, "  ")


def _pin_document(pin: "Pin") -> dict[str, object]:
    return {
        "component": pin.component,
        "subject": pin.subject,
        "status": pin.status,
        "locked": pin.locked,
        "upstream": pin.upstream,
        "recipe": pin.recipe,
    }


def _outdated_document(found: "Outdated") -> dict[str, object]:
    newer = [{"version": each.version, "forbidden": each.forbidden} for each in found.newer]
    moved = found.moved
    return {
        "name": found.component,
        "current": found.current,
        "newer": newer,
        "note": found.note,
        "moved": {"locked": moved.before, "upstream": moved.after} if moved else None,
    }


def _outdated_rows(found: Sequence["Outdated"]) -> Iterator[tuple[str, str, str]]:
    for each in found:
        said = []
        if each.newer:
            said.append(", ".join(newer.version for newer in each.newer if not newer.forbidden))
        if moved := each.moved:
            change = f"{short(moved.before or '')} -> {short(moved.after or '')}"
            said.append(f"the {moved.subject} has moved: {change}")
        elif each.note:
            said.append("(could not be listed)" if each.error else f"({each.note})")
        elif not each.newer:
            said.append("up to date")
        yield each.component, (each.current or "")[:24], said[0]
        yield from (("", "", text) for text in said[1:])
        for release in each.newer:
            if release.forbidden:
                yield "", "", f"{release.version} is forbidden: {release.forbidden}"
