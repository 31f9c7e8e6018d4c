"""`export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from imagebuild.cli import options as opt
from imagebuild.cli import progress


def export(
    recipe: opt.OneRecipe,
    file_format: Annotated[
        Literal["sif", "sqsh", "oci"],
        Option(
            "--format",
            metavar="FORMAT",
            help="sif for Apptainer, sqsh for enroot and pyxis, or oci for an OCI archive.",
        ),
    ],
    output: Annotated[Path, Option("--output", metavar="FILE", help="The file to write.")],
    digest: Annotated[
        str | None,
        Option(
            metavar="SHA256|TAG",
            help="Export this published image, and build nothing. Its digest, the start of "
            "that, or a tag.",
        ),
    ] = None,
    repository: opt.Repository = None,
    allow_skip: opt.AllowSkip = None,
    pins: opt.KeptPins = None,
    cache: opt.Cache = None,
    cache_read_only: opt.CacheReadOnly = False,
    ccache: opt.Ccache = None,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    source_dirs: opt.SourceDirs = None,
    locked: opt.Locked = False,
    offline: opt.Offline = False,
    network: opt.Network = None,
    parallel: opt.Parallel = None,
    jobs: opt.Jobs = None,
    builder: opt.Builder = None,
    privileged: opt.Privileged = False,
    evidence: opt.Evidence = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Write a checked image as a file for Apptainer or enroot, or as an OCI archive.

    It builds what is missing, unless --repository has the image already.

    \b
    Examples:
      imagebuild export v25.11-ainic --format sif --output primus.sif --allow-skip gpu
      imagebuild export v25.11-ainic --format sqsh --output primus.sqsh --digest "$DIGEST"
    """
    from imagebuild.cli import results
    from imagebuild.commands import exporting

    with progress.shown() as emit:
        outcome = exporting.export(
            emit,
            recipe,
            file_format=file_format,
            output=output,
            digest=digest,
            repository=repository,
            allow_skip=allow_skip,
            pins=pins,
            cache=cache,
            cache_read_only=cache_read_only,
            ccache=ccache,
            settings=settings,
            sources=sources,
            source_dirs=source_dirs,
            locked=locked,
            offline=offline,
            network=network,
            parallel=parallel,
            jobs=jobs,
            builder=builder,
            privileged=privileged,
            evidence=evidence,
            folder=folder,
        )
    [result] = outcome.results
    results.print_results(as_json, outcome, output=result.output)
