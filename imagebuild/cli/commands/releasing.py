"""`verify`, `promote` and `sbom`."""

import re
from typing import Annotated

from typer import Argument, Option, echo

from imagebuild.cli import options as opt
from imagebuild.errors import UsageError
from imagebuild.results.tier import TIERS

Digest = Annotated[
    str | None,
    Option(metavar="SHA256", help="The candidate, from the build's output. Otherwise by its key."),
]


def verify(
    recipe: opt.OneRecipe,
    digest: Digest = None,
    image: Annotated[
        str | None, Option(metavar="REF", help="Check any image, and record nothing.")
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
    from imagebuild.cli import loading, results, wiring
    from imagebuild.commands import verifying
    from imagebuild.oci.reference import parse_image
    from imagebuild.recipe.loading import overrides

    opt.at_most_one(digest=digest, image=image)
    project, check_options = (
        loading.project(folder),
        wiring.check_options(launcher, privileged=privileged),
    )
    loaded = loading.load(project, [recipe], False, overrides.parse(settings or (), sources or ()))
    selector = verifying.CandidateSelector(
        wiring.destination(repository, None, folder), _digest(digest)
    )
    tiers, allowed = opt.tiers(tier, "--tier") or TIERS, opt.skippable(allow_skip)
    if image and not tier:  # nothing is published, so only a tier that was asked for is needed
        allowed = ("gpu", "fabric")
    named = parse_image(image, "--image") if image else None
    with wiring.services(network=network, evidence=evidence) as services:
        verified = [
            verifying.verify_image(target, named, tiers, allowed, check_options, tasks)
            if named
            else verifying.verify(target, selector, tiers, allowed, check_options, tasks)
            for target, tasks in wiring.each(
                project, loaded, services, only_one=bool(digest or image)
            )
        ]
    results.reply(as_json, loaded, verified, services.host)


def promote(
    recipe: opt.OneRecipe,
    digest: Digest = None,
    repository: opt.Repository = None,
    to: Annotated[
        str | None, Option(metavar="REPO", help="Release into another repository.")
    ] = None,
    tags: opt.Tags = None,
    if_changed: Annotated[
        bool, Option("--if-changed", help="Add no {date} tag if the last one names this image.")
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
    from imagebuild.cli import loading, results, wiring
    from imagebuild.commands import verifying
    from imagebuild.oci.reference import parse_repository
    from imagebuild.recipe.loading import overrides

    project = loading.project(folder)
    loaded = loading.load(project, [recipe], False, overrides.parse(settings or (), sources or ()))
    destination = wiring.destination(repository, tags, folder, if_changed=if_changed)
    selector = verifying.CandidateSelector(destination, _digest(digest))
    allowed, other = opt.skippable(allow_skip), parse_repository(to, "--to") if to else None
    claimed_tags: dict[str, str] = {}
    with wiring.services(evidence=evidence, sign=sign) as services:
        promoted = [
            verifying.promote(target, selector, allowed, other, tasks, claimed_tags)
            for target, tasks in wiring.each(project, loaded, services, only_one=bool(digest))
        ]
    results.reply(as_json, loaded, promoted, services.host)


def sbom(
    image: Annotated[str, Argument(metavar="IMAGE", help="A release or a candidate.")],
    as_json: opt.Json = False,
) -> None:
    """Print a published image's bill of materials, in CycloneDX. The image is not pulled.

    \b
    Example:
      imagebuild sbom registry.example.org/ml/primus:v25.11-ainic > sbom.cdx.json
    """
    from imagebuild.cli import wiring
    from imagebuild.oci.reference import parse_image
    from imagebuild.release.releaser import stored_sbom

    with wiring.services() as services:
        echo(stored_sbom(parse_image(image, None), services.registry).decode(), nl=False)


def _digest(typed: str | None) -> str | None:
    """An empty one is refused: it is what a CI job passes when the build gave none."""
    if typed is None:
        return None
    if found := re.fullmatch(r"(?:.*@)?(?:sha256:)?([0-9a-f]{64})", typed.strip().lower()):
        return f"sha256:{found[1]}"
    raise UsageError(
        f"'{typed}' is not a digest", remedy="Write sha256: and 64 hexadecimal digits."
    )
