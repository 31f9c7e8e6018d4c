"""`build`, `plan` and `shell`."""

import json
from typing import Annotated

from typer import Argument, Exit, Option, echo

from imagebuild.cli import options as opt
from imagebuild.cli import progress


def build(
    recipes: opt.Recipes = None,
    every: opt.All = False,
    changed_since: opt.ChangedSince = None,
    push: Annotated[
        bool, Option("--push", help="Publish the image once its checks have passed.")
    ] = False,
    candidate: Annotated[
        bool,
        Option(
            "--candidate", help="Upload the image without release tags, for `verify` elsewhere."
        ),
    ] = False,
    repository: opt.Repository = None,
    tags: opt.Tags = None,
    allow_skip: opt.AllowSkip = None,
    sign: opt.Sign = None,
    refresh: Annotated[
        bool,
        Option(
            "--refresh", help="Use the newest branch commits, base and apt packages. Write no lock."
        ),
    ] = False,
    pins: opt.KeptPins = None,
    cache: opt.Cache = None,
    cache_read_only: opt.CacheReadOnly = False,
    ccache: opt.Ccache = None,
    only: Annotated[
        list[str] | None,
        Option(
            "--step", metavar="STEP", help="Build only this step and what it needs. Repeatable."
        ),
    ] = None,
    rebuild: Annotated[
        str | None,
        Option(
            metavar="STEP",
            help="Compile this step with no cache, and compare. A result that differs replaces"
            " the cached one, unless --cache-read-only is given.",
        ),
    ] = None,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    source_dirs: opt.SourceDirs = None,
    locked: opt.Locked = False,
    offline: opt.Offline = False,
    network: opt.Network = None,
    parallel: opt.Parallel = None,
    jobs: opt.Jobs = None,
    builder: opt.Builder = None,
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
    from imagebuild.cli import results
    from imagebuild.commands import building

    with progress.shown() as emit:
        outcome = building.build(
            emit,
            recipes,
            every=every,
            changed_since=changed_since,
            push=push,
            candidate=candidate,
            repository=repository,
            tags=tags,
            allow_skip=allow_skip,
            sign=sign,
            refresh=refresh,
            pins=pins,
            cache=cache,
            cache_read_only=cache_read_only,
            ccache=ccache,
            only=only,
            rebuild=rebuild,
            settings=settings,
            sources=sources,
            source_dirs=source_dirs,
            locked=locked,
            offline=offline,
            network=network,
            parallel=parallel,
            jobs=jobs,
            builder=builder,
            launcher=launcher,
            privileged=privileged,
            evidence=evidence,
            folder=folder,
        )
    results.print_results(as_json, outcome)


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
    from imagebuild.cli import results
    from imagebuild.commands import building

    with progress.shown() as emit:
        outcome, jobs = building.plan(
            emit,
            recipes,
            every=every,
            changed_since=changed_since,
            cache=cache,
            repository=repository,
            pins=pins,
            settings=settings,
            sources=sources,
            source_dirs=source_dirs,
            locked=locked,
            offline=offline,
            folder=folder,
        )
    if matrix and not outcome.error:
        listed = [
            {"recipe": job.recipe, "step": job.step, "key": job.key, "wave": job.wave}
            for job in jobs
        ]
        echo(json.dumps({"include": listed}))
    else:
        results.print_plans(as_json, outcome)


def shell(
    recipe: opt.OneRecipe,
    step: Annotated[
        str | None, Argument(metavar="[STEP]", help="The step. By default, the one that failed.")
    ] = None,
    command: Annotated[
        str | None,
        Option("--command", "-c", metavar="BASH", help="Run this bash command, and exit."),
    ] = None,
    cache: opt.Cache = None,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    source_dirs: opt.SourceDirs = None,
    offline: opt.Offline = False,
    network: opt.Network = None,
    folder: opt.Folder = opt.RECIPES,
    pins: opt.KeptPins = None,
) -> None:
    """Open a shell where a step's script runs, with its source, its needs and its variables.

    It exits with the shell's own status.

    \b
    Examples:
      imagebuild shell v25.11-ainic anp
      imagebuild shell v25.11-ainic ucx -c './configure --help'
    """
    from imagebuild.commands import building

    with progress.shown() as emit:
        run_shell = building.shell(
            emit,
            recipe,
            step,
            command=command,
            pins=pins,
            cache=cache,
            settings=settings,
            sources=sources,
            source_dirs=source_dirs,
            offline=offline,
            network=network,
            folder=folder,
        )
    raise Exit(run_shell())
