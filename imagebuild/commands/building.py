"""`build`, `plan` and `shell`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from imagebuild.commands import loading, options, outcome, pipeline, planning, wiring
from imagebuild.commands.affected import load_affected
from imagebuild.commands.outcome import Outcome
from imagebuild.commands.shell import prepare
from imagebuild.commands.typed_options import TypedOptions
from imagebuild.engine.docker_engine import Builder
from imagebuild.errors import UsageError
from imagebuild.events import Emit
from imagebuild.executor.executor import BuildOptions
from imagebuild.pins.resolver import PinResolver
from imagebuild.recipe.loading import overrides


def build(
    emit: Emit,
    recipes: Sequence[str] | None,
    *,
    every: bool = False,
    changed_since: str | None,
    push: bool,
    candidate: bool,
    repository: str | None,
    tags: Sequence[str] | None,
    allow_skip: Sequence[str] | None,
    sign: str | None,
    refresh: bool,
    pins: Path | None,
    cache: str | None,
    cache_read_only: bool,
    ccache: bool | None,
    only: Sequence[str] | None,
    rebuild: str | None = None,
    settings: Sequence[str] | None,
    sources: Sequence[str] | None,
    source_dirs: Sequence[Path] | None,
    locked: bool,
    offline: bool,
    network: str | None,
    parallel: int | None,
    jobs: int | None,
    builder: Builder | None,
    launcher: str | None,
    privileged: bool,
    evidence: Path | None,
    folder: Path,
    via_api: bool = False,
) -> Outcome:
    """Build and check the recipes, and publish them with `push` or `candidate`."""
    options.at_most_one(push=push, candidate=candidate)
    options.at_most_one(refresh=refresh, pins=pins)
    options.at_most_one(refresh=refresh, offline=offline)
    publish: Literal["release", "candidate"] | None = None
    if push or candidate:
        publish = "release" if push else "candidate"
    if only and publish:
        raise UsageError(
            "--step makes no image to publish",
            remedy="Leave out --push and --candidate. To share the step's result, give --cache.",
        )
    if tags and not publish:
        raise UsageError(
            "--tag names a release, and this run publishes nothing",
            remedy="Add --push. To name the image only here, give its name to `docker tag`.",
        )
    if sign is not None and not push:
        raise UsageError(
            "--sign needs --push, because only a release is signed",
            remedy="Add --push, or give --sign to `imagebuild promote`.",
        )

    project = loading.open_project(emit, folder)
    changes = overrides.parse(settings or (), sources or ())
    allowed = options.skippable(allow_skip)
    check_options = wiring.check_options(launcher, privileged=privileged)
    loaded = load_affected(emit, project, recipes, every, changes, changed_since, only_one=via_api)
    # If a recipe that was named does not load, build nothing. With --all, build the others.
    to_build = [] if recipes and loaded.errors else loaded.recipes
    targets = wiring.targets(project, to_build, writable=not (changes or refresh), pins=pins)

    services = wiring.services(
        emit,
        source_dirs,
        network=network,
        offline=offline,
        evidence=evidence,
        builder=builder,
        sign=sign,
        via_api=via_api,
    )
    shared = wiring.cache(None if offline else cache, services, read_only=cache_read_only)
    if ccache is None:
        ccache = bool(cache)
    resolver = PinResolver(services, locked or bool(pins), offline, needs_upstream=refresh)
    typed = TypedOptions(
        settings or (), sources or (), refresh, pins, source_dirs or (), cache, network, offline
    )
    request = pipeline.BuildRequest(
        publish=publish,
        destination=wiring.destination(repository, tags, folder, if_changed=refresh),
        allow_skip=allowed,
        check_options=check_options,
        build_options=BuildOptions(parallel, jobs, shared, ccache, offline, cache_read_only),
        only=tuple(only or ()),
        refresh=refresh,
        rebuild=rebuild,
        checkouts=wiring.checkouts(project, loaded, targets, typed, resolver, is_building=True),
        shell_arguments={
            stack.name: typed.for_shell(project, recipe, stack.name, services.host)
            for recipe in to_build
            for stack in recipe.stacks
        },
    )
    results = pipeline.build_targets(targets, request, resolver)
    return outcome.with_evidence(emit, loaded, results, services.host)


def plan(
    emit: Emit,
    recipes: Sequence[str] | None,
    *,
    every: bool = False,
    changed_since: str | None,
    cache: str | None,
    repository: str | None,
    pins: Path | None,
    settings: Sequence[str] | None,
    sources: Sequence[str] | None,
    source_dirs: Sequence[Path] | None,
    locked: bool,
    offline: bool,
    folder: Path,
    via_api: bool = False,
) -> tuple[Outcome, list[planning.MatrixJob]]:
    """Return what a build would do, and the compiles that it lacks as CI jobs."""
    project = loading.open_project(emit, folder)
    changes = overrides.parse(settings or (), sources or ())
    loaded = load_affected(emit, project, recipes, every, changes, changed_since, only_one=via_api)
    targets = wiring.targets(project, loaded.recipes, writable=False, pins=pins)
    services = wiring.services(emit, source_dirs, offline=offline)
    resolver = PinResolver(services, locked or bool(pins), offline, may_pull=False)
    shared = wiring.cache(None if offline else cache, services)
    destination = wiring.destination(repository, None, folder)
    previews = [planning.preview(target, destination, shared, resolver) for target in targets]
    results = [result for result, _ in previews]
    plans = [each for _, each in previews if each]
    return outcome.without_evidence(loaded, results), list(planning.matrix(plans))


def shell(
    emit: Emit,
    recipe: str,
    step: str | None,
    *,
    command: str | None,
    cache: str | None,
    settings: Sequence[str] | None,
    sources: Sequence[str] | None,
    source_dirs: Sequence[Path] | None,
    offline: bool,
    network: str | None,
    folder: Path,
    pins: Path | None = None,
) -> Callable[[], int]:
    """Build the step up to its script. Return a function that runs the shell there.

    That function takes over the terminal, so call it once progress is no longer shown. It
    returns the shell's exit status.
    """
    project = loading.open_project(emit, folder)
    changes = overrides.parse(settings or (), sources or ())
    loaded = loading.load_recipes(emit, project, [recipe], overrides=changes)
    if loaded.error:
        raise loaded.error
    services = wiring.services(emit, source_dirs, network=network, offline=offline)
    [(target, _)] = wiring.variants(project, loaded, services, only_one=True, pins=pins)
    shared = wiring.cache(None if offline else cache, services)
    resolver = PinResolver(services, locked=bool(pins), offline=offline)
    typed = TypedOptions(
        settings or (), sources or (), False, pins, source_dirs or (), cache, network, offline
    )
    again = typed.for_shell(project, loaded.recipes[0], target.stack.name, services.host)
    image, job = prepare(target, step, command, shared, resolver, again)

    def run_shell() -> int:
        try:
            return services.engine.interact(image, job)
        finally:
            services.engine.remove(image)

    return run_shell
