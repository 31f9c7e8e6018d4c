"""`imagebuild export`."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from imagebuild.checks.checker import Checker
from imagebuild.commands import answers, requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.compiling import Compiling, OneBuild
from imagebuild.commands.options import Option, StrPath
from imagebuild.errors import UsageError
from imagebuild.exporting import upper_files
from imagebuild.exporting.writing import Exporter, Format
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import wiring
from imagebuild.pipeline.exporting import ImageFinder
from imagebuild.release import published
from imagebuild.release.releaser import Releaser
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.steps import keys
from imagebuild.tasks import ResultBuilder, TaskLog


@dataclass(frozen=True)
class ExportRequest(Compiling, OneBuild):
    """It builds what is missing, unless --repository has the image already.

    Examples:
      imagebuild export v25.11-ainic --format sif --output primus.sif --allow-skip gpu
      imagebuild export v25.11-ainic --format sqsh --output primus.sqsh --digest "$DIGEST"
      imagebuild export v25.11-ainic --format oci --output primus.tar --digest "$DIGEST"
    """

    recipe: requests.OneRecipe
    _: KW_ONLY
    format: Annotated[
        Format,
        Option("sif for Apptainer, sqsh for enroot and pyxis, or oci for an archive.", "FORMAT"),
    ]
    output: Annotated[StrPath, Option("The file to write.", "FILE")]
    digest: Annotated[
        str | None,
        Option(
            "Export this published image: its digest, the start of that, or a tag.", "SHA256|TAG"
        ),
    ] = None
    since: Annotated[
        str | None,
        Option("Leave this published image's layers out of the archive of --digest.", "IMAGE"),
    ] = None
    layered: Annotated[
        bool, Option("Write a sif as its base, which is converted once and kept, and an overlay.")
    ] = False
    repository: requests.Repository = None
    allow_skip: requests.AllowSkip = None


def run(request: ExportRequest, caller: Caller) -> Answer[RecipeResult]:
    values.at_most_one(digest=request.digest, offline=request.offline)
    if request.since is not None and not (request.format == "oci" and request.digest):
        raise UsageError("--since needs --format oci and --digest", remedy="Add them.")
    since = None if request.since is None else values.published_image(request.since)
    if request.layered and request.format != "sif":
        raise UsageError("--layered needs --format sif", remedy="Only Apptainer mounts an overlay.")
    allowed = values.skippable(request.allow_skip)
    loaded = request.load(caller, request.recipe)
    name, typed = loaded.only_stack().name, request.typed()
    [target] = wiring.targets(
        loaded.project,
        loaded.recipes,
        writable=not request.overrides,
        pins=typed.pins,
        for_cache=request.uploads,
    )
    services = request.services(caller)
    exporter = Exporter(request.format, Path(request.output).expanduser().absolute(), services)
    exporter.require_ready()
    build_options = request.build_options(services)

    stack = target.stack
    tasks = TaskLog(services, name, shell_arguments=typed.for_shell(loaded, services.host)[name])
    report = ResultBuilder(name)
    checker = Checker(stack, tasks, wiring.check_options(None, request.privileged))
    resolver = PinResolver(services, request.locked or bool(typed.pins), request.offline)
    finder = ImageFinder(target, checker, resolver, allowed, report)
    with report.guarded():
        releaser = Releaser(
            stack, wiring.destination(request.repository, None, request.folder), tasks
        )
        candidate = None
        if request.digest:
            digest = published.digest_of(request.digest, releaser.repository, services.registry)
            candidate = releaser.by_digest(digest)
        elif request.repository and not request.offline:
            key = keys.keyed_steps(stack, resolver.complete(target))[-1].key
            if (candidate := releaser.by_key(key)) is None:
                finder.require_clean_key(releaser.repository, key)
        if candidate and request.format == "oci":
            finder.archive(candidate, since, exporter.output)
        else:
            image = finder.pulled(candidate) if candidate else finder.built(build_options)
            base = None
            if request.layered:
                base = upper_files.base_of(image, stack, tasks, offline=request.offline)
            with tasks.start("export", str(exporter.output)) as task:
                exporter.write(image, name, task, base)
        report.update(output=str(exporter.output))
    return answers.with_evidence(loaded, [report.result], services, output=report.result.output)


export = Command(ExportRequest, run)
