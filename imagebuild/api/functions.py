"""The functions of the API. Each converts its arguments and calls `imagebuild.commands`.

Their keyword arguments are the command's options, with underscores. Each imports its command
when it is called, so that `load` does not wait for the Docker SDK.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from pydantic import NonNegativeInt, PositiveInt

from imagebuild.api.bisection import Bisection
from imagebuild.api.calling import OnEvent, api_function, exception_for
from imagebuild.api.published import History, Image
from imagebuild.api.results import Diff, Imported, Recipe, Result, Written, from_document
from imagebuild.commands.options import DOCKERFILES, MAX_SKIPS, RECIPES
from imagebuild.events import Emit
from imagebuild.report import documents
from imagebuild.results.recipe_result import RecipeResult

if TYPE_CHECKING:
    from imagebuild.commands.outcome import Outcome

StrPath = str | Path
Texts = str | Sequence[str] | None
Paths = StrPath | Sequence[StrPath] | None
Pairs = Texts | Mapping[str, StrPath]
"""Values of the form NAME=VALUE, or a mapping of names to values."""


@api_function
def init(
    recipe: str | None = None,
    *,
    base: str | None = None,
    ci: str | None = None,
    package: StrPath | None = None,
    output: StrPath = DOCKERFILES,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Written:
    """Start a project in the current directory, or add pipelines to it, like `imagebuild init`."""
    from imagebuild.commands import starting

    done = starting.init(
        _emit(on_event),
        recipe,
        base=base,
        system=ci,
        package=_text(package),
        root=Path(output),
        folder=Path(recipes),
    )
    return Written([str(path) for path in done.files])


@api_function
def import_dockerfile(
    dockerfile: StrPath,
    *,
    name: str,
    build_arg: Pairs = None,
    target: str | None = None,
    context: StrPath | None = None,
    force: bool = False,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Imported:
    """Write a recipe from a Dockerfile, like `imagebuild import`."""
    from imagebuild.commands import importing

    imported = importing.import_dockerfile(
        _emit(on_event),
        Path(dockerfile),
        name=name,
        build_args=_pairs(build_arg),
        target=target,
        context=_path(context),
        force=force,
        folder=Path(recipes),
    )
    return from_document(Imported, imported.as_document())


@api_function
def load(
    recipe: StrPath,
    *,
    set: Pairs = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Recipe:
    """Return the recipe as it resolves, like `imagebuild show`."""
    from imagebuild.commands import inspecting

    [shown] = inspecting.show(
        _emit(on_event), str(recipe), settings=_pairs(set), folder=Path(recipes), via_api=True
    )
    return from_document(Recipe, shown.as_document())


@api_function
def plan(
    recipe: StrPath,
    *,
    changed_since: str | None = None,
    cache: str | None = None,
    repository: str | None = None,
    pins: StrPath | None = None,
    set: Pairs = None,
    source: Pairs = None,
    source_dir: Paths = None,
    locked: bool = False,
    offline: bool = False,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Return what a build would compile or reuse, like `imagebuild plan`."""
    from imagebuild.commands import building

    outcome, _ = building.plan(
        _emit(on_event),
        [str(recipe)],
        changed_since=changed_since,
        cache=cache,
        repository=repository,
        pins=_path(pins),
        settings=_pairs(set),
        sources=_pairs(source),
        source_dirs=_paths(source_dir),
        locked=locked,
        offline=offline,
        folder=Path(recipes),
        via_api=True,
    )
    return _result(recipe, outcome)


@api_function
def build(
    recipe: StrPath,
    *,
    changed_since: str | None = None,
    push: bool = False,
    candidate: bool = False,
    repository: str | None = None,
    tag: Texts = None,
    allow_skip: Texts = None,
    sign: StrPath | None = None,
    refresh: bool = False,
    pins: StrPath | None = None,
    cache: str | None = None,
    cache_read_only: bool = False,
    ccache: bool | None = None,
    step: Texts = None,
    set: Pairs = None,
    source: Pairs = None,
    source_dir: Paths = None,
    locked: bool = False,
    offline: bool = False,
    network: str | None = None,
    parallel: PositiveInt | None = None,
    jobs: PositiveInt | None = None,
    builder: Literal["buildkit", "classic", "buildx", "sdk"] | None = None,
    launcher: StrPath | None = None,
    privileged: bool = False,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Build and check the recipe's image, and publish it with `push`, like `imagebuild build`."""
    from imagebuild.commands import building

    outcome = building.build(
        _emit(on_event),
        [str(recipe)],
        changed_since=changed_since,
        push=push,
        candidate=candidate,
        repository=repository,
        tags=_texts(tag),
        allow_skip=_texts(allow_skip),
        sign=_text(sign),
        refresh=refresh,
        pins=_path(pins),
        cache=cache,
        cache_read_only=cache_read_only,
        ccache=ccache,
        only=_texts(step),
        settings=_pairs(set),
        sources=_pairs(source),
        source_dirs=_paths(source_dir),
        locked=locked,
        offline=offline,
        network=network,
        parallel=parallel,
        jobs=jobs,
        builder=builder,
        launcher=_text(launcher),
        privileged=privileged,
        evidence=_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return _result(recipe, outcome)


@api_function
def verify(
    recipe: StrPath,
    *,
    digest: str | None = None,
    image: str | None = None,
    tier: Texts = None,
    repository: str | None = None,
    allow_skip: Texts = None,
    launcher: StrPath | None = None,
    privileged: bool = False,
    set: Pairs = None,
    source: Pairs = None,
    network: str | None = None,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Run a candidate's checks on this machine and store the results, like `imagebuild verify`."""
    from imagebuild.commands import releasing

    outcome = releasing.verify(
        _emit(on_event),
        str(recipe),
        digest=digest,
        image=image,
        tier=_texts(tier),
        repository=repository,
        allow_skip=_texts(allow_skip),
        launcher=_text(launcher),
        privileged=privileged,
        settings=_pairs(set),
        sources=_pairs(source),
        network=network,
        evidence=_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return _result(recipe, outcome)


@api_function
def promote(
    recipe: StrPath,
    *,
    digest: str | None = None,
    repository: str | None = None,
    to: str | None = None,
    tag: Texts = None,
    if_changed: bool = False,
    reinstate: bool = False,
    allow_skip: Texts = None,
    sign: StrPath | None = None,
    set: Pairs = None,
    source: Pairs = None,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Move the release tags to a verified candidate, like `imagebuild promote`."""
    from imagebuild.commands import releasing

    outcome = releasing.promote(
        _emit(on_event),
        str(recipe),
        digest=digest,
        repository=repository,
        to=to,
        tags=_texts(tag),
        if_changed=if_changed,
        reinstate=reinstate,
        allow_skip=_texts(allow_skip),
        sign=_text(sign),
        settings=_pairs(set),
        sources=_pairs(source),
        evidence=_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return _result(recipe, outcome)


@api_function
def rollback(
    recipe: StrPath,
    *,
    to: str | None = None,
    repository: str | None = None,
    tag: Texts = None,
    reason: str | None = None,
    allow_skip: Texts = None,
    sign: StrPath | None = None,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Move the release tags back and withdraw the present release, like `imagebuild rollback`."""
    from imagebuild.commands import releasing

    outcome = releasing.rollback(
        _emit(on_event),
        str(recipe),
        to=to,
        repository=repository,
        tags=_texts(tag),
        reason=reason,
        allow_skip=_texts(allow_skip),
        sign=_text(sign),
        evidence=_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return _result(recipe, outcome)


@api_function
def export(
    recipe: StrPath,
    *,
    format: Literal["sif", "sqsh", "oci"],
    output: StrPath,
    digest: str | None = None,
    repository: str | None = None,
    allow_skip: Texts = None,
    pins: StrPath | None = None,
    cache: str | None = None,
    cache_read_only: bool = False,
    ccache: bool | None = None,
    set: Pairs = None,
    source: Pairs = None,
    source_dir: Paths = None,
    locked: bool = False,
    offline: bool = False,
    network: str | None = None,
    parallel: PositiveInt | None = None,
    jobs: PositiveInt | None = None,
    builder: Literal["buildkit", "classic", "buildx", "sdk"] | None = None,
    privileged: bool = False,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Write the recipe's checked image as a file, like `imagebuild export`."""
    from imagebuild.commands import exporting

    outcome = exporting.export(
        _emit(on_event),
        str(recipe),
        file_format=format,
        output=Path(output),
        digest=digest,
        repository=repository,
        allow_skip=_texts(allow_skip),
        pins=_path(pins),
        cache=cache,
        cache_read_only=cache_read_only,
        ccache=ccache,
        settings=_pairs(set),
        sources=_pairs(source),
        source_dirs=_paths(source_dir),
        locked=locked,
        offline=offline,
        network=network,
        parallel=parallel,
        jobs=jobs,
        builder=builder,
        privileged=privileged,
        evidence=_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return _result(recipe, outcome)


@api_function
def history(
    recipe: StrPath,
    *,
    repository: str | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> History:
    """Return the recipe's releases, newest first, like `imagebuild history`."""
    from imagebuild.commands import published

    document = published.history(
        _emit(on_event), str(recipe), repository=repository, folder=Path(recipes)
    )
    return from_document(History, document)


@api_function
def inspect(image: str, *, on_event: OnEvent | None = None) -> Image:
    """Return what is in a published image and what it has passed, like `imagebuild inspect`."""
    from imagebuild.commands import published

    return from_document(Image, published.inspect(_emit(on_event), image))


@api_function
def provenance(image: str, *, on_event: OnEvent | None = None) -> dict[str, Any]:
    """Return a published image's in-toto statement, like `imagebuild provenance`."""
    from imagebuild.commands import published

    return dict(json.loads(published.provenance(_emit(on_event), image)))


@api_function
def diff(
    a: StrPath, b: StrPath, *, recipes: StrPath = RECIPES, on_event: OnEvent | None = None
) -> Diff:
    """Compare two sides, each RECIPE, RECIPE@REVISION or an image, like `imagebuild diff`."""
    from imagebuild.commands import comparing
    from imagebuild.report import difference

    compared = comparing.diff(_emit(on_event), str(a), str(b), folder=Path(recipes), via_api=True)
    [found] = compared.found
    return from_document(Diff, difference.document(found))


@api_function
def bisect(
    good: StrPath,
    bad: StrPath,
    *,
    check: Texts = None,
    min_busbw: float | None = None,
    repeats: PositiveInt | None = None,
    max_skips: NonNegativeInt = MAX_SKIPS,
    restart: bool = False,
    cache: str | None = None,
    cache_read_only: bool = False,
    ccache: bool | None = None,
    set: Pairs = None,
    source_dir: Paths = None,
    locked: bool = False,
    offline: bool = False,
    network: str | None = None,
    parallel: PositiveInt | None = None,
    jobs: PositiveInt | None = None,
    builder: Literal["buildkit", "classic", "buildx", "sdk"] | None = None,
    launcher: StrPath | None = None,
    privileged: bool = False,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Bisection:
    """Find the change that makes a check fail or costs bandwidth, like `imagebuild bisect`."""
    from imagebuild.commands import bisecting
    from imagebuild.report import bisection

    findings = bisecting.bisect(
        _emit(on_event),
        str(good),
        str(bad),
        checks=_texts(check),
        min_busbw=min_busbw,
        repeats=repeats,
        max_skips=max_skips,
        restart=restart,
        cache=cache,
        cache_read_only=cache_read_only,
        ccache=ccache,
        settings=_pairs(set),
        source_dirs=_paths(source_dir),
        locked=locked,
        offline=offline,
        network=network,
        parallel=parallel,
        jobs=jobs,
        builder=builder,
        launcher=_text(launcher),
        privileged=privileged,
        evidence=_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    result = from_document(Bisection, bisection.document(findings))
    if findings.error:
        raise exception_for(findings.error, bisection=result)
    return result


def _result(recipe: StrPath, outcome: "Outcome") -> Result:
    """Return the one recipe's result, or raise its error."""
    results = outcome.results
    if not results:  # `changed_since` has left the recipe out.
        name = Path(recipe).name.removesuffix(".yaml").removesuffix(".yml")
        results = [RecipeResult(name, notes=("the recipe has not changed, so nothing was done",))]
    [document] = cast(list[object], documents.run(results)["recipes"])
    result = from_document(Result, document)
    if outcome.error:
        raise exception_for(outcome.error, result)
    return result


def _emit(on_event: OnEvent | None) -> Emit:
    """Narrow the type: `api_function` has put its own listener in the place of `on_event`."""
    return cast(Emit, on_event)


def _text(value: StrPath | None) -> str | None:
    return None if value is None else str(value)


def _texts(value: Texts) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _pairs(value: Pairs) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={each}" for name, each in value.items()]
    return _texts(value)


def _path(value: StrPath | None) -> Path | None:
    return None if value is None else Path(value)


def _paths(value: Paths) -> list[Path]:
    if isinstance(value, str | Path):
        return [Path(value)]
    return [Path(each) for each in value or ()]
