"""`verify`, `promote` and `sbom`."""

from typing import Annotated

from typer import Argument, Option, echo

from imagebuild.cli import options as opt
from imagebuild.cli import progress

Digest = Annotated[
    str | None,
    Option(
        metavar="SHA256",
        help="The candidate's digest, from the build's output. "
        "By default, the candidate that matches the recipe and its lock.",
    ),
]


def verify(
    recipe: opt.OneRecipe,
    digest: Digest = None,
    image: Annotated[
        str | None,
        Option(metavar="REF", help="Check this image instead of a candidate, and record nothing."),
    ] = None,
    tier: Annotated[
        list[str] | None, Option("--tier", metavar="TIER", help="Run only these tiers. Repeatable.")
    ] = None,
    repository: opt.Repository = None,
    allow_skip: opt.AllowSkip = None,
    launcher: opt.Launcher = None,
    privileged: opt.Privileged = False,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    network: opt.Network = None,
    evidence: opt.Evidence = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Run a candidate's checks on this machine, and store the verdict beside it.

    \b
    Examples:
      imagebuild verify v25.11-ainic --digest "$DIGEST"
      imagebuild verify mine --digest "$DIGEST" --tier fabric --launcher slurm
      imagebuild verify v26.5-ainic --image registry.example.org/ml/primus:rc1
    """
    from imagebuild.cli import results
    from imagebuild.commands import releasing

    with progress.shown() as emit:
        outcome = releasing.verify(
            emit,
            recipe,
            digest=digest,
            image=image,
            tier=tier,
            repository=repository,
            allow_skip=allow_skip,
            launcher=launcher,
            privileged=privileged,
            settings=settings,
            sources=sources,
            network=network,
            evidence=evidence,
            folder=folder,
        )
    results.print_results(as_json, outcome)


def promote(
    recipe: opt.OneRecipe,
    digest: Digest = None,
    repository: opt.Repository = None,
    to: Annotated[
        str | None, Option(metavar="REPO", help="Release into another repository.")
    ] = None,
    tags: opt.Tags = None,
    if_changed: Annotated[
        bool,
        Option(
            "--if-changed",
            help="Add no {date} tag if the latest such tag is on this image already.",
        ),
    ] = False,
    allow_skip: opt.AllowSkip = None,
    sign: opt.Sign = None,
    settings: opt.Settings = None,
    sources: opt.Sources = None,
    evidence: opt.Evidence = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Move the release tags to a verified candidate, without pulling it.

    To roll back, promote an older digest.

    \b
    Examples:
      imagebuild promote v25.11-ainic --digest "$DIGEST"
      imagebuild promote v25.11-ainic --digest "$DIGEST" --to registry.example.org/prod/primus
    """
    from imagebuild.cli import results
    from imagebuild.commands import releasing

    with progress.shown() as emit:
        outcome = releasing.promote(
            emit,
            recipe,
            digest=digest,
            repository=repository,
            to=to,
            tags=tags,
            if_changed=if_changed,
            allow_skip=allow_skip,
            sign=sign,
            settings=settings,
            sources=sources,
            evidence=evidence,
            folder=folder,
        )
    results.print_results(as_json, outcome)


def sbom(
    image: Annotated[str, Argument(metavar="IMAGE", help="A release or a candidate.")],
    as_json: opt.Json = False,
) -> None:
    """Print a published image's bill of materials, in CycloneDX. The image is not pulled.

    \b
    Example:
      imagebuild sbom registry.example.org/ml/primus:v25.11-ainic > sbom.cdx.json
    """
    from imagebuild.commands import releasing

    with progress.shown() as emit:
        document = releasing.sbom(emit, image)
    echo(document, nl=False)
