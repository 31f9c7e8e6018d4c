"""The functions that build images."""

from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from imagebuild.api.bisection import Bisection
from imagebuild.api.calling import OnEvent, api_function, exception_for
from imagebuild.api.conversions import (
    Pairs,
    Paths,
    StrPath,
    Texts,
    as_emit,
    as_pairs,
    as_path,
    as_paths,
    as_text,
    as_texts,
    only_result,
)
from imagebuild.api.results import Result, from_document
from imagebuild.commands.options import MAX_SKIPS, RECIPES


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
        as_emit(on_event),
        [str(recipe)],
        changed_since=changed_since,
        cache=cache,
        repository=repository,
        pins=as_path(pins),
        settings=as_pairs(set),
        sources=as_pairs(source),
        source_dirs=as_paths(source_dir),
        locked=locked,
        offline=offline,
        folder=Path(recipes),
        via_api=True,
    )
    return only_result(recipe, outcome)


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
    rebuild: str | None = None,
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
        as_emit(on_event),
        [str(recipe)],
        changed_since=changed_since,
        push=push,
        candidate=candidate,
        repository=repository,
        tags=as_texts(tag),
        allow_skip=as_texts(allow_skip),
        sign=as_text(sign),
        refresh=refresh,
        pins=as_path(pins),
        cache=cache,
        cache_read_only=cache_read_only,
        ccache=ccache,
        only=as_texts(step),
        rebuild=rebuild,
        settings=as_pairs(set),
        sources=as_pairs(source),
        source_dirs=as_paths(source_dir),
        locked=locked,
        offline=offline,
        network=network,
        parallel=parallel,
        jobs=jobs,
        builder=builder,
        launcher=as_text(launcher),
        privileged=privileged,
        evidence=as_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return only_result(recipe, outcome)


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
        as_emit(on_event),
        str(recipe),
        file_format=format,
        output=Path(output),
        digest=digest,
        repository=repository,
        allow_skip=as_texts(allow_skip),
        pins=as_path(pins),
        cache=cache,
        cache_read_only=cache_read_only,
        ccache=ccache,
        settings=as_pairs(set),
        sources=as_pairs(source),
        source_dirs=as_paths(source_dir),
        locked=locked,
        offline=offline,
        network=network,
        parallel=parallel,
        jobs=jobs,
        builder=builder,
        privileged=privileged,
        evidence=as_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return only_result(recipe, outcome)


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
        as_emit(on_event),
        str(good),
        str(bad),
        checks=as_texts(check),
        min_busbw=min_busbw,
        repeats=repeats,
        max_skips=max_skips,
        restart=restart,
        cache=cache,
        cache_read_only=cache_read_only,
        ccache=ccache,
        settings=as_pairs(set),
        source_dirs=as_paths(source_dir),
        locked=locked,
        offline=offline,
        network=network,
        parallel=parallel,
        jobs=jobs,
        builder=builder,
        launcher=as_text(launcher),
        privileged=privileged,
        evidence=as_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    result = from_document(Bisection, bisection.document(findings))
    if findings.error:
        raise exception_for(findings.error, bisection=result)
    return result
