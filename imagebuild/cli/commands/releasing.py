"""`verify`, `promote` and `rollback`, and the commands that read what they have stored."""

from typing import Annotated

from typer import Argument, Option, echo

from imagebuild.cli import options as opt
from imagebuild.cli import output, progress

Digest = Annotated[
    str | None,
    Option(
        metavar="SHA256|TAG",
        help="The candidate's digest, from the build's output; or its start, or a tag. "
        "By default, the candidate that matches the recipe and its lock.",
    ),
]

Published = Annotated[str, Argument(metavar="IMAGE", help="A release or a candidate.")]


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
    """Run a candidate's checks on this machine, and store the results beside it.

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
    reinstate: Annotated[
        bool, Option("--reinstate", help="Release the image although a rollback has withdrawn it.")
    ] = False,
) -> None:
    """Move the release tags to a verified candidate, without pulling it.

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
            reinstate=reinstate,
        )
    results.print_results(as_json, outcome)


def rollback(
    recipe: opt.OneRecipe,
    to: Annotated[
        str | None,
        Option(
            metavar="SHA256|TAG",
            help="The release to go back to. By default, the one before the present one.",
        ),
    ] = None,
    repository: opt.Repository = None,
    tags: opt.Tags = None,
    reason: Annotated[
        str | None, Option(metavar="TEXT", help="Why the present release is withdrawn.")
    ] = None,
    allow_skip: opt.AllowSkip = None,
    sign: opt.Sign = None,
    evidence: opt.Evidence = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Move the release tags back to an earlier release, and withdraw the present one.

    No build releases a withdrawn image again, until `promote --reinstate`.

    \b
    Examples:
      imagebuild rollback v25.11-ainic --reason 'all-reduce hangs on 16 nodes'
      imagebuild rollback v25.11-ainic --to 68fefdad25ad
    """
    from imagebuild.cli import results
    from imagebuild.commands import releasing

    with progress.shown() as emit:
        outcome = releasing.rollback(
            emit,
            recipe,
            to=to,
            repository=repository,
            tags=tags,
            reason=reason,
            allow_skip=allow_skip,
            sign=sign,
            evidence=evidence,
            folder=folder,
        )
    results.print_results(as_json, outcome)


def history(
    recipe: opt.OneRecipe,
    repository: opt.Repository = None,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """List a recipe's releases, newest first.

    \b
    Example:
      imagebuild history v25.11-ainic --repository registry.example.org/ml/primus
    """
    from imagebuild.commands import published
    from imagebuild.report import records

    document = published.history(output.emit, recipe, repository=repository, folder=folder)
    none = f"{document['name']} has no release in {document['repository']}"
    output.reply(as_json, document, output.table(records.history_rows(document)) or [none])


def inspect(image: Published, as_json: opt.Json = False) -> None:
    """Show what is in a published image, and what it has passed. The image is not pulled.

    \b
    Example:
      imagebuild inspect registry.example.org/ml/primus:v25.11-ainic
    """
    from imagebuild.commands import published
    from imagebuild.report import records

    document = published.inspect(output.emit, image)
    output.reply(as_json, document, output.table(records.image_rows(document)))


def provenance(image: Published, as_json: opt.Json = False) -> None:
    """Print what a published image was built from, and where, as SLSA provenance.

    \b
    Example:
      imagebuild provenance registry.example.org/ml/primus:v25.11-ainic > provenance.json
    """
    from imagebuild.commands import published

    echo(published.provenance(output.emit, image), nl=False)


def sbom(image: Published, as_json: opt.Json = False) -> None:
    """Print a published image's bill of materials, in CycloneDX. The image is not pulled.

    \b
    Example:
      imagebuild sbom registry.example.org/ml/primus:v25.11-ainic > sbom.cdx.json
    """
    from imagebuild.commands import published

    echo(published.sbom(output.emit, image), nl=False)
