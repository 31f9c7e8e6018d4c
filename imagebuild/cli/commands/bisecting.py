"""`bisect`."""

from typing import Annotated

from typer import Argument, Option

from imagebuild.cli import options as opt
from imagebuild.cli import output, progress
from imagebuild.commands.options import MAX_SKIPS


def bisect(
    good: Annotated[
        str,
        Argument(
            metavar="GOOD",
            help="The recipe that passes: RECIPE or RECIPE@GIT-REVISION.",
            autocompletion=opt.recipe_names,
        ),
    ],
    bad: Annotated[
        str, Argument(metavar="BAD", help="The recipe that fails.", autocompletion=opt.recipe_names)
    ],
    checks: Annotated[
        list[str] | None,
        Option(
            "--check",
            metavar="NAME",
            help="Test with this check, and not with all those that BAD fails. Repeatable.",
        ),
    ] = None,
    min_busbw: Annotated[
        float | None,
        Option(metavar="GB/S", help="An image is bad if its peak bus bandwidth is below this."),
    ] = None,
    repeats: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="The majority of N runs decides. By default 3 for rccl-tests, and otherwise 1.",
        ),
    ] = None,
    max_skips: Annotated[
        int,
        Option(min=0, metavar="N", help="Give up on a range once N commits have failed to build."),
    ] = MAX_SKIPS,
    restart: Annotated[
        bool, Option("--restart", help="Forget the results of an unfinished run.")
    ] = False,
    cache: opt.Cache = None,
    cache_read_only: opt.CacheReadOnly = False,
    ccache: opt.Ccache = None,
    settings: opt.Settings = None,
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
    """Find the change, and then the commit, that makes a check fail or costs bandwidth.

    \b
    Examples:
      imagebuild bisect v25.10-ainic v25.11-ainic
      imagebuild bisect mine@HEAD~5 mine --check plugin
      imagebuild bisect mine@v1.2 mine --min-busbw 330 --repeats 5
    """
    from imagebuild.commands import bisecting
    from imagebuild.report import bisection

    with progress.shown() as emit:
        findings = bisecting.bisect(
            emit,
            good,
            bad,
            checks=checks,
            min_busbw=min_busbw,
            repeats=repeats,
            max_skips=max_skips,
            restart=restart,
            cache=cache,
            cache_read_only=cache_read_only,
            ccache=ccache,
            settings=settings,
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
    text = [*output.table(bisection.rows(findings), "  "), *bisection.conclusion(findings)]
    output.reply(as_json, bisection.document(findings), text, findings.error)
