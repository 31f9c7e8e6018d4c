"""`imagebuild bump`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Argument, Option, Pairs, paths, texts
from imagebuild.errors import ImagebuildError, UsageError
from imagebuild.events import Noted
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import wiring
from imagebuild.pipeline.loading import DOCKERFILES
from imagebuild.recipe.loading.project import Project
from imagebuild.report import difference
from imagebuild.results.recipes import Diff
from imagebuild.results.versions import Bump, BumpedRecipe
from imagebuild.update import bumping, rendered
from imagebuild.update.bumping import Bumped
from imagebuild.update.workspace import Workspace, transaction


@dataclass(frozen=True)
class BumpRequest(requests.WithDockerfiles):
    """A version may be a tag, a branch or a commit. Name several components if they must change
    together. If a version rule or a patch fails, no file is changed. The project's rendered
    Dockerfiles are updated.

    Examples:
      imagebuild bump v25.10-ainic ainic 1.117.5-a-56 --source-dir /mnt/bundles
      imagebuild bump v25.09-ainic rccl rocm-7.1.0 anp v1.3.0
      imagebuild bump v25.10-ainic base --latest --dry-run
    """

    recipe: requests.OneRecipe
    versions: Annotated[
        Pairs, Argument("A component, or `base`, and its new version.", "COMPONENT VERSION")
    ]
    _: KW_ONLY
    latest: Annotated[
        bool, Option("Name no versions, and take the newest that the version rules allow.")
    ] = False
    dry_run: requests.DryRun = False
    source_dir: requests.SourceDirs = None


def run(request: BumpRequest, caller: Caller) -> Answer[Bump]:
    wanted = _wanted_versions(request.versions, request.latest)
    project, recipe, root = request.open_project(caller), str(request.recipe), Path(request.output)
    path = project.locate(recipe)
    if not project.has_file(recipe):
        remedy = f"Name {path.stem}: all its variants will follow."
        raise UsageError(f"{recipe} is a matrix variant, with no file of its own", remedy=remedy)
    resolver = PinResolver(wiring.services(caller.emit, paths(request.source_dir)))

    def bump_and_save(now: Project) -> tuple[Bumped, Sequence[Path]]:
        bumped = bumping.bump(Workspace(now, now.locate(recipe)), wanted, resolver)
        if not bumped.own:
            return bumped, []
        renders = root != DOCKERFILES or bool(rendered.names_under(root))
        return bumped, bumped.workspace.save(root, render_new=renders, dry_run=request.dry_run)

    try:
        bumped, files = transaction(project, bump_and_save)
    except ImagebuildError:
        caller.emit(Noted("no file was changed"))
        raise
    result = Bump(_named(bumped.own), _named(bumped.followers), texts(files), request.dry_run)
    return Answer(result, list(_lines(result, bumped.unaffected)) or ["nothing to change"])


def _wanted_versions(versions: Pairs, latest: bool) -> Mapping[str, str | None]:
    """Read COMPONENT VERSION pairs. With `latest`, read components, and give each None."""
    if isinstance(versions, Mapping):
        return {name: str(version) for name, version in versions.items()}
    words = texts(versions)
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


def _named(differences: Iterable[Diff]) -> list[BumpedRecipe]:
    return [BumpedRecipe(**vars(each), name=each.b) for each in differences]


def _lines(result: Bump, unaffected: Iterable[str]) -> Iterator[str]:
    for each in result.recipes:
        yield each.name
        yield from difference.lines(each)
    for each in result.followers:
        rebuilt = ", ".join(step.name for step in each.rebuilds)
        yield f"{each.name} follows, and rebuilds {rebuilt or 'nothing'}"
    yield from (f"{name} does not follow: it has a version of its own" for name in unaffected)
    yield from (f"{'would write' if result.dry_run else 'wrote'} {path}" for path in result.files)


bump = Command(BumpRequest, run)
