"""`imagebuild build`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from imagebuild.commands import answers, requests, values
from imagebuild.commands.baselines import WithBaseline
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.compiling import Compiling, OneBuild
from imagebuild.commands.options import Option, Texts, text_or_none, texts
from imagebuild.errors import UsageError
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import building, wiring
from imagebuild.results.recipe_result import RecipeResult


@dataclass(frozen=True)
class BuildRequest(WithBaseline, Compiling, OneBuild):
    """
    Examples:
      imagebuild build v25.11-ainic --source-dir /mnt/bundles
      imagebuild build v25.11-ainic --push --repository registry.example.org/ml/primus
      imagebuild build v25.11-ainic --set rccl.tag=rocm-7.1.1 --source anp=../amd-anp
      imagebuild build --all --push --refresh --tag '{recipe}-{date}'
    """

    recipe: requests.Recipes = None
    _: KW_ONLY
    all: requests.All = False
    changed_since: requests.ChangedSince = None
    push: Annotated[bool, Option("Publish the image once its checks have passed.")] = False
    candidate: Annotated[
        bool, Option("Upload the image without release tags, for `verify` elsewhere.")
    ] = False
    repository: requests.Repository = None
    tag: requests.Tags = None
    allow_skip: requests.AllowSkip = None
    sign: requests.Sign = None
    refresh: Annotated[
        bool, Option("Use the newest branch commits, base and apt packages. Write no lock.")
    ] = False
    step: Annotated[Texts, Option("Build only this step and what it needs.", "STEP")] = None
    rebuild: Annotated[
        str | None,
        Option(
            "Compile this step with no cache, and compare. A result that differs replaces the "
            "cached one, unless --cache-read-only is given.",
            "STEP",
        ),
    ] = None
    launcher: requests.Launcher = None


def run(request: BuildRequest, caller: Caller) -> Answer[RecipeResult]:
    _check(request)
    allowed = values.skippable(request.allow_skip)
    check_options = wiring.check_options(text_or_none(request.launcher), request.privileged)
    loaded = request.load_changed(caller, request.recipe, request.all, request.changed_since)
    # If a recipe that was named does not load, build nothing. With --all, build the others.
    to_build = [] if request.recipe and loaded.errors else loaded.recipes
    typed = request.typed(refresh=request.refresh)
    is_as_written = not (request.overrides or request.refresh)
    targets = wiring.targets(
        loaded.project, to_build, writable=is_as_written, pins=typed.pins, for_cache=request.uploads
    )

    services = request.services(caller, text_or_none(request.sign))
    locked = request.locked or bool(request.pins)
    resolver = PinResolver(services, locked, request.offline, needs_upstream=request.refresh)
    goal = building.Goal(
        publish="release" if request.push else "candidate" if request.candidate else None,
        destination=wiring.destination(
            request.repository, texts(request.tag), request.folder, if_changed=request.refresh
        ),
        allow_skip=allowed,
        baseline=request.read_baseline(services),
        check_options=check_options,
        build_options=request.build_options(services),
        only=tuple(texts(request.step)),
        refresh=request.refresh,
        rebuild=request.rebuild,
        checkouts=wiring.checkouts(loaded, targets, typed, resolver, is_building=True),
        shell_arguments=typed.for_shell(loaded, services.host),
    )
    results = building.build_targets(targets, goal, resolver)
    return answers.with_evidence(loaded, results, services)


def _check(request: BuildRequest) -> None:
    """Refuse options that do not go together."""
    values.at_most_one(push=request.push, candidate=request.candidate)
    values.at_most_one(refresh=request.refresh, pins=request.pins)
    values.at_most_one(refresh=request.refresh, offline=request.offline)
    publishes = request.push or request.candidate
    if request.step and publishes:
        raise UsageError(
            "--step makes no image to publish",
            remedy="Leave out --push and --candidate. To share the step's result, give --cache.",
        )
    if request.tag and not publishes:
        raise UsageError(
            "--tag names a release, and this run publishes nothing",
            remedy="Add --push. To name the image only here, give its name to `docker tag`.",
        )
    if request.baseline is not None and not request.push:
        raise UsageError(
            "--baseline needs --push, because it stops only a release",
            remedy="Add --push, or give --baseline to `imagebuild promote`.",
        )
    if request.sign is not None and not request.push:
        raise UsageError(
            "--sign needs --push, because only a release is signed",
            remedy="Add --push, or give --sign to `imagebuild promote`.",
        )


build = Command(BuildRequest, run)
