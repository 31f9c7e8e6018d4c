"""`bisect`."""

import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from imagebuild.bisecting import calibration, changes, criteria
from imagebuild.bisecting.bench import Bench
from imagebuild.bisecting.bisection import Bisection
from imagebuild.bisecting.ends import End
from imagebuild.bisecting.findings import Findings
from imagebuild.bisecting.journal import Journal
from imagebuild.checks import definitions
from imagebuild.commands import loading, wiring
from imagebuild.commands.bisect_ends import EndLoader
from imagebuild.engine.docker_engine import Builder
from imagebuild.errors import AnswerIsNo, CheckError, ImagebuildError, Problem, UsageError, expected
from imagebuild.events import Emit, Warned
from imagebuild.executor.executor import BuildOptions
from imagebuild.host import disk
from imagebuild.pins.pip import PipResolver
from imagebuild.pins.resolver import PinResolver
from imagebuild.recipe.loading import overrides
from imagebuild.report import bisection
from imagebuild.services import Services


def bisect(
    emit: Emit,
    good: str,
    bad: str,
    *,
    checks: Sequence[str] | None,
    min_busbw: float | None,
    repeats: int | None,
    max_skips: int,
    restart: bool,
    cache: str | None,
    cache_read_only: bool,
    ccache: bool | None,
    settings: Sequence[str] | None,
    source_dirs: Sequence[Path] | None,
    locked: bool,
    offline: bool,
    network: str | None,
    parallel: int | None,
    jobs: int | None,
    builder: Builder | None,
    launcher: str | None,
    privileged: bool,
    evidence: Path | None,
    folder: Path,
    via_api: bool = False,
) -> Findings:
    """Find the change between two recipes that makes a check fail. Publish nothing."""
    if min_busbw is not None and not 0 < min_busbw < math.inf:
        raise UsageError("--min-busbw must be a bandwidth above 0, in GB/s")
    project = loading.open_project(emit, folder)
    check_options = wiring.check_options(launcher, privileged=privileged)
    services = wiring.services(
        emit,
        source_dirs,
        network=network,
        offline=offline,
        evidence=evidence,
        builder=builder,
        via_api=via_api,
    )
    shared = wiring.cache(None if offline else cache, services, read_only=cache_read_only)
    with_ccache = bool(cache) if ccache is None else ccache
    build_options = BuildOptions(parallel, jobs, shared, with_ccache, offline)
    rule = criteria.Rule(min_busbw, repeats)
    saved = services.host.reminder(json.dumps(["bisect", str(folder.resolve()), good, bad]))
    journal = Journal(saved, {}) if restart else Journal.open(saved, emit)
    findings = Findings(good, bad)
    bench = Bench(services, build_options, check_options, rule, journal, findings.trials)
    try:
        with ExitStack() as checkouts:
            resolver = PinResolver(services, locked, offline)
            loader = EndLoader(project, overrides.parse(settings or (), ()), resolver, checkouts)
            ends = loader.load(good), loader.load(bad)
            loading.emit_warnings(emit, [end.stack for end in ends])
            _search(*ends, checks or (), bench, resolver.pip, max_skips, findings)
    except (ImagebuildError, OSError, KeyboardInterrupt) as error:
        findings.error = expected(error)
    if findings.trials:
        if _is_over(findings):
            journal.discard()
        _keep_evidence(findings, services)
    return findings


def _search(
    good: End,
    bad: End,
    names: Sequence[str],
    bench: Bench,
    pip: PipResolver,
    max_skips: int,
    findings: Findings,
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
        Bisection(good, bad, test, bench, pip, max_skips, findings).run()


def _is_over(findings: Findings) -> bool:
    """Tell whether a second run should measure again, and not go on from these results."""
    can_go_further = any(culprit.suspects for culprit in findings.guilty)
    return isinstance(findings.error, AnswerIsNo | CheckError | None) and not can_go_further


def _keep_evidence(findings: Findings, services: Services) -> None:
    try:
        findings.evidence = services.host.run_folder
        failure = {"error": findings.error.as_document()} if findings.error else {}
        document = {"schema": 1, **bisection.document(findings), **failure}
        content = json.dumps(document, indent=2, default=str) + "\n"
        disk.write(findings.evidence / "bisect.json", content.encode())
    except OSError as error:
        services.emit(Warned(Problem(f"cannot keep the evidence: {expected(error)}")))
