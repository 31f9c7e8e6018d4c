"""`build`, `plan` and `shell`."""

import json
from dataclasses import asdict, replace
from typing import Annotated, Literal

from typer import Argument, Exit, Option, echo

from imagebuild.cli import options as opt
from imagebuild.errors import UsageError


def build(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    changed_since: opt.ChangedSince = None,
    push: Annotated[
        bool, Option("--push", help="Publish it, once its checks have passed.")
    ] = False,
    candidate: Annotated[
        bool, Option("--candidate", help="Upload it without release tags, for `verify` elsewhere.")
    ] = False,
    repository: opt.Repository = None,
    tags: opt.Tags = None,
    allow_skip: opt.AllowSkip = None,
    sign: opt.Sign = None,
    refresh: Annotated[
        bool, Option("--refresh", help="Follow branches, the base's tag and apt. The locks stay.")
    ] = False,
    pins: opt.KeptPins = None,
    cache: opt.Cache = None,
    cache_read_only: Annotated[
        bool, Option("--cache-read-only", help="Take from the cache, and add nothing to it.")
    ] = False,
    ccache: Annotated[
        bool | None,
        Option(
            "--ccache/--no-ccache",
            help="Keep a compiler cache. By default, with --cache.",
            show_default=False,
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option("--step", metavar="STEP", help="Build only this, and what it needs."),
    ] = None,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    source_dirs: opt.SourceDirs = None,
    locked: opt.Locked = False,
    offline: opt.Offline = False,
    network: opt.Network = None,
    parallel: Annotated[int | None, Option(min=1, metavar="N", help="Steps at once.")] = None,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="$JOBS in each step.")] = None,
    builder: Annotated[
        Literal["sdk", "buildx"] | None,
        Option(
            envvar="IMAGEBUILD_BUILDER", help="By default the SDK's, unless a step needs BuildKit."
        ),
    ] = None,
    launcher: opt.Launcher = None,
    privileged: opt.Privileged = False,
    evidence: opt.Evidence = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Build images and check them. Only what has changed is compiled.

    \b
    Examples:
      imagebuild build v25.11-ainic --source-dir /mnt/bundles
      imagebuild build v25.11-ainic --push --repository registry.example.org/ml/primus
      imagebuild build v25.11-ainic --set rccl.tag=rocm-7.1.1 --source anp=../amd-anp
      imagebuild build --all --push --refresh --tag '{recipe}-{date}'
    """
    from imagebuild.cli import affected, loading, results, wiring
    from imagebuild.commands import building as workflow
    from imagebuild.executor.executor import BuildOptions
    from imagebuild.pins.resolver import PinResolver
    from imagebuild.recipe.loading import overrides

    opt.at_most_one(push=push, candidate=candidate)
    opt.at_most_one(refresh=refresh, pins=pins)
    opt.at_most_one(refresh=refresh, offline=offline)
    if only and (push or candidate):
        raise UsageError(
            "--step makes no image to publish", remedy="Share its result with --cache."
        )
    if sign is not None and not push:
        raise UsageError("only a release is signed", remedy="Give --sign to `promote`, or --push.")
    project, changes = loading.project(folder), overrides.parse(settings or (), sources or ())
    chosen = workflow.BuildRequest(
        publish="release" if push else "candidate" if candidate else None,
        destination=wiring.destination(repository, tags, folder, if_changed=refresh),
        allow_skip=opt.skippable(allow_skip),
        check_options=wiring.check_options(launcher, privileged=privileged),
        only=tuple(only or ()),
        refresh=refresh,
    )
    loaded = affected.load(project, recipes, every, changes, changed_since)
    # A slip among names that were typed is worth stopping for. A nightly goes on.
    sound = [] if recipes and loaded.errors else loaded.recipes
    targets = wiring.targets(project, sound, writable=not (changes or refresh), pins=pins)
    with wiring.services(
        source_dirs, network=network, offline=offline, evidence=evidence, builder=builder, sign=sign
    ) as services:
        shared = wiring.cache(None if offline else cache, services, read_only=cache_read_only)
        build_options = BuildOptions(
            parallel, jobs, shared, bool(cache) if ccache is None else ccache, offline
        )
        resolver = PinResolver(services, locked or bool(pins), offline, needs_upstream=refresh)
        built = workflow.build(targets, replace(chosen, build_options=build_options), resolver)
    results.reply(as_json, loaded, built, services.host)


def plan(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    changed_since: opt.ChangedSince = None,
    cache: opt.Cache = None,
    repository: opt.Repository = None,
    matrix: Annotated[
        bool,
        Option("--matrix", help="Print the missing compiles as a CI matrix, for `build --step`."),
    ] = False,
    pins: opt.KeptPins = None,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    source_dirs: opt.SourceDirs = None,
    locked: opt.Locked = False,
    offline: opt.Offline = False,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Show what would be built or reused, and why. It changes no file and pulls nothing.

    \b
    Examples:
      imagebuild plan v25.11-ainic
      imagebuild plan v25.11-ainic --set ucx.version=1.18.0
    """
    from imagebuild.cli import affected, loading, results, wiring
    from imagebuild.commands import preview
    from imagebuild.pins.resolver import PinResolver
    from imagebuild.recipe.loading import overrides

    project, changes = loading.project(folder), overrides.parse(settings or (), sources or ())
    loaded = affected.load(project, recipes, every, changes, changed_since)
    targets = wiring.targets(project, loaded.recipes, writable=False, pins=pins)
    with wiring.services(source_dirs, offline=offline) as services:
        resolver = PinResolver(services, locked or bool(pins), offline)
        shared = wiring.cache(None if offline else cache, services)
        destination = wiring.destination(repository, None, folder)
        found = [preview.preview(target, destination, shared, resolver) for target in targets]
    planned = [result for result, _ in found]
    if matrix and not (loaded.errors or any(result.error for result in planned)):
        jobs = preview.matrix(each for _, each in found if each)
        echo(json.dumps({"include": [asdict(job) for job in jobs]}))
    else:
        results.reply_with_plans(as_json, loaded, planned)


def shell(
    recipe: opt.OneRecipe,
    step: Annotated[
        str | None, Argument(metavar="[STEP]", help="By default, the one that failed.")
    ] = None,
    command: Annotated[
        str | None, Option("--command", "-c", help="Run this bash, and exit.")
    ] = None,
    cache: opt.Cache = None,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    source_dirs: opt.SourceDirs = None,
    offline: opt.Offline = False,
    network: opt.Network = None,
    folder: opt.Folder = opt.RECIPES,
) -> None:
    """Open a shell where a step's script runs, with its source, its needs and its variables.

    It exits with the shell's own status.

    \b
    Examples:
      imagebuild shell v25.11-ainic anp
      imagebuild shell v25.11-ainic ucx -c './configure --help'
    """
    from imagebuild.cli import loading, wiring
    from imagebuild.commands.shell import prepare
    from imagebuild.pins.resolver import PinResolver
    from imagebuild.recipe.loading import overrides

    project = loading.project(folder)
    loaded = loading.load(project, [recipe], False, overrides.parse(settings or (), sources or ()))
    if loaded.error:
        raise loaded.error
    with wiring.services(source_dirs, network=network, offline=offline) as services:
        [(target, _)] = wiring.each(project, loaded, services, only_one=True)
        shared = wiring.cache(None if offline else cache, services)
        image, job = prepare(target, step, command, shared, PinResolver(services, offline=offline))
    try:
        raise Exit(services.engine.interact(image, job))
    finally:
        services.engine.remove(image)
