"""`imagebuild bisect`."""

import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from imagebuild.bisecting import calibration, changes, criteria
from imagebuild.bisecting.bench import Bench
from imagebuild.bisecting.bisection import Search
from imagebuild.bisecting.ends import End
from imagebuild.bisecting.journal import Journal
from imagebuild.checks import definitions
from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.compiling import Compiling
from imagebuild.commands.options import Argument, Option, StrPath, Texts, text_or_none, texts
from imagebuild.errors import AnswerIsNo, CheckError, ImagebuildError, Problem, UsageError, expected
from imagebuild.events import Warned
from imagebuild.host import disk
from imagebuild.pins.pip import PipResolver
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import bisect_images, loading, wiring
from imagebuild.pipeline.bisect_ends import EndLoader
from imagebuild.report import bisection
from imagebuild.results.bisection import Bisection
from imagebuild.results.documents import as_json
from imagebuild.services import Services
from imagebuild.text.table import table


@dataclass(frozen=True)
class BisectRequest(Compiling, requests.WithSettings):
    """For a git source, it goes on to find the commit. It publishes nothing.

    Examples:
      imagebuild bisect v25.10-ainic v25.11-ainic
      imagebuild bisect mine@HEAD~5 mine --check plugin
      imagebuild bisect mine@v1.2 mine --min-busbw 330 --repeats 5
      imagebuild bisect $REPO:mine-20270101 $REPO:mine-20270102 --min-busbw 330
    """

    good: Annotated[
        StrPath,
        Argument(
            "What passes: RECIPE, RECIPE@REVISION or a published image.",
            "GOOD",
            names_a_recipe=True,
        ),
    ]
    bad: Annotated[StrPath, Argument("What fails.", "BAD", names_a_recipe=True)]
    _: KW_ONLY
    check: Annotated[
        Texts, Option("Test with this check, and not with all those that BAD fails.", "NAME")
    ] = None
    min_busbw: Annotated[
        float | None, Option("An image is bad if its peak bus bandwidth is below this.", "GB/S")
    ] = None
    repeats: Annotated[
        int | None,
        Option("The majority of N runs decides. By default 3 for rccl-tests, or else 1.", "N", 1),
    ] = None
    max_skips: Annotated[
        int, Option("Give up on a range once N commits have failed to build.", "N", 0)
    ] = 16
    restart: Annotated[bool, Option("Forget the results of an unfinished run.")] = False
    launcher: requests.Launcher = None


def run(request: BisectRequest, caller: Caller) -> Answer[Bisection]:
    if request.min_busbw is not None and not 0 < request.min_busbw < math.inf:
        raise UsageError("--min-busbw must be a bandwidth above 0, in GB/s")
    project = request.open_project(caller)
    check_options = wiring.check_options(text_or_none(request.launcher), request.privileged)
    services = request.services(caller)
    found = Bisection(str(request.good), str(request.bad))
    subject = ["bisect", str(request.folder.resolve()), found.good, found.bad]
    saved = services.host.state_file(json.dumps(subject))
    journal = Journal(saved, {}) if request.restart else Journal.open(saved, caller.emit)
    rule = criteria.Rule(request.min_busbw, request.repeats)
    bench = Bench(
        services, request.build_options(services), check_options, rule, journal, found.trials
    )
    error = None
    try:
        with ExitStack() as checkouts:
            resolver = PinResolver(services, request.locked, request.offline)
            loader = EndLoader(project, request.overrides, resolver, checkouts, request.uploads)
            ends = bisect_images.load(loader, found.good), bisect_images.load(loader, found.bad)
            loading.emit_warnings(caller.emit, [end.stack for end in ends])
            _search(*ends, texts(request.check), bench, resolver.pip, request.max_skips, found)
    except (ImagebuildError, OSError, KeyboardInterrupt) as raised:
        error = expected(raised)
    found.builds = sum(trial.built for trial in found.trials)
    if found.trials:
        can_go_further = any(culprit.suspects for culprit in found.guilty)
        if isinstance(error, AnswerIsNo | CheckError | None) and not can_go_further:
            journal.discard()  # A second run should measure again, and not go on from here.
        _keep_evidence(found, error, services)
    return Answer(found, [*table(bisection.rows(found), "  "), *bisection.conclusion(found)], error)


def _search(
    good: End,
    bad: End,
    names: Sequence[str],
    bench: Bench,
    pip: PipResolver,
    max_skips: int,
    findings: Bisection,
) -> None:
    good_checks, bad_checks = (definitions.of_stack(end.stack) for end in (good, bad))
    if not changes.between(good, bad) and good_checks == bad_checks:
        raise UsageError(
            f"{good.name} and {bad.name} build the same image, and have the same checks",
            remedy="If a branch or a tag has moved, lock each side to the commit that it had.",
        )
    wanted = criteria.chosen(good, bad, names, bench.rule)
    calibration.require_runnable(wanted, bad, bench, named=bool(names))
    if test := calibration.calibrate(good, bad, wanted, bench, findings):
        findings.checks = [each.title for each in test]
        Search(good, bad, test, bench, pip, max_skips, findings).run()


def _keep_evidence(found: Bisection, error: ImagebuildError | None, services: Services) -> None:
    try:
        found.evidence = str(services.host.run_folder)
        failure = {"error": error.failure} if error else {}
        disk.write(
            services.host.run_folder / "bisect.json", as_json(vars(found) | failure).encode()
        )
    except OSError as refused:
        services.emit(Warned(Problem(f"cannot keep the evidence: {expected(refused)}")))


bisect = Command(BisectRequest, run)
