"""`export`: write a recipe's image as a file, once it has passed all that a release must pass."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.checks.checker import Checker
from imagebuild.commands import loading, options, outcome, pipeline, wiring
from imagebuild.commands.outcome import Outcome
from imagebuild.commands.typed_options import TypedOptions
from imagebuild.engine.docker_engine import Builder
from imagebuild.engine.images import id_of
from imagebuild.errors import CheckError
from imagebuild.events import Emit
from imagebuild.executor.executor import BuildOptions
from imagebuild.exporting.writing import Exporter, Format
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe.loading import overrides
from imagebuild.release import candidate_checks, published, rule, verdicts
from imagebuild.release.published import Candidate
from imagebuild.release.releaser import Releaser
from imagebuild.results.tier import Tier
from imagebuild.steps import keys
from imagebuild.tasks import ResultBuilder, TaskLog

_TO_RUN_THEM = (
    "Upload the image with `imagebuild build --candidate`, run `imagebuild verify` on a host that "
    "can run them, and export it with --digest."
)


def export(
    emit: Emit,
    recipe: str,
    *,
    file_format: Format,
    output: Path,
    digest: str | None,
    repository: str | None,
    allow_skip: Sequence[str] | None,
    pins: Path | None,
    cache: str | None,
    cache_read_only: bool,
    ccache: bool | None,
    settings: Sequence[str] | None,
    sources: Sequence[str] | None,
    source_dirs: Sequence[Path] | None,
    locked: bool,
    offline: bool,
    network: str | None,
    parallel: int | None,
    jobs: int | None,
    builder: Builder | None,
    privileged: bool,
    evidence: Path | None,
    folder: Path,
    via_api: bool = False,
) -> Outcome:
    """Write the published image that `digest` or `repository` leads to, or else one built here."""
    options.at_most_one(digest=digest, offline=offline)
    project = loading.open_project(emit, folder)
    changes = overrides.parse(settings or (), sources or ())
    allowed = options.skippable(allow_skip)
    loaded = loading.load_recipes(emit, project, [recipe], overrides=changes)
    if loaded.error:
        raise loaded.error
    loading.require_one_variant(loaded.stacks)
    [target] = wiring.targets(project, loaded.recipes, writable=not changes, pins=pins)

    services = wiring.services(
        emit,
        source_dirs,
        network=network,
        offline=offline,
        evidence=evidence,
        builder=builder,
        via_api=via_api,
    )
    exporter = Exporter(file_format, output.expanduser().absolute(), services)
    exporter.require_ready()
    shared = wiring.cache(None if offline else cache, services, read_only=cache_read_only)
    with_ccache = bool(cache) if ccache is None else ccache

    stack = target.stack
    typed = TypedOptions(
        settings or (), sources or (), False, pins, source_dirs or (), cache, network, offline
    )
    for_shell = typed.for_shell(project, loaded.recipes[0], stack.name, services.host)
    tasks = TaskLog(services, stack.name, shell_arguments=for_shell)
    report = ResultBuilder(stack.name)
    checker = Checker(stack, tasks, wiring.check_options(None, privileged=privileged))
    resolver = PinResolver(services, locked or bool(pins), offline)
    finder = _ImageFinder(target, checker, resolver, allowed, report)
    with report.guarded():
        releaser = Releaser(stack, wiring.destination(repository, None, folder), tasks)
        candidate = None
        if digest:
            full_digest = published.digest_of(digest, releaser.repository, services.registry)
            candidate = releaser.by_digest(full_digest)
        elif repository and not offline:
            candidate = releaser.by_key(keys.keyed_steps(stack, resolver.complete(target))[-1].key)
        if candidate:
            image = finder.pulled(candidate)
        else:
            image = finder.built(BuildOptions(parallel, jobs, shared, with_ccache, offline))
        with tasks.start("export", str(exporter.output)) as task:
            exporter.write(image, stack.name, task)
        report.update(output=exporter.output)
    return outcome.with_evidence(emit, loaded, [report.result], services.host)


@dataclass(frozen=True)
class _ImageFinder:
    """Gives the id of a local image that may be exported, or raises the reason why it may not."""

    target: Target
    checker: Checker
    resolver: PinResolver
    allowed: Collection[Tier]
    report: ResultBuilder

    def pulled(self, candidate: Candidate) -> str:
        """Judge a published image by its records, as `promote` does, and pull it."""
        image, checks = candidate.image, self.checker.checks
        self.report.update(key=candidate.subject.key, image=str(image), digest=image.digest)
        self.report.update(
            repository=image.repository, checks=verdicts.results(candidate.verdict, checks)
        )
        decision = rule.decide(checks, candidate.verdict, self.allowed)
        if withdrawal := decision.withdrawal:
            raise CheckError(
                f"{image} was withdrawn at {withdrawal.at}: {withdrawal.reason}",
                remedy="Choose another release from `imagebuild history`, with --digest.",
            )
        rule.enforce(decision, "Run `imagebuild verify` on a host that can run them.")
        candidate_checks.pull(image, self.checker)
        return id_of(str(image), self.resolver.services.engine)

    def built(self, build_options: BuildOptions) -> str:
        """Build what is missing of the image, and run its checks."""
        self._refuse_if_uncheckable()
        final = keys.keyed_steps(self.target.stack, self.resolver.complete(self.target))[-1]
        request = pipeline.BuildRequest(
            build_options=build_options,
            only=(final.name,),
            shell_arguments={self.target.stack.name: self.checker.tasks.shell_arguments},
        )
        [self.report.result] = pipeline.build_targets([self.target], request, self.resolver)
        if self.report.result.error:
            raise self.report.result.error
        # Use the id: another process may give the name to its own build of this key at any time.
        name = f"{final.repository()}:{self.report.result.key}"
        image = id_of(name, self.resolver.services.engine)
        self.report.update(image=name)
        results = self.checker.run(self.checker.checks, image, in_registry=False)
        self.report.update(checks=tuple(results), notes=self.checker.notes(results))
        verdicts.require_sufficient(results, self.allowed, _TO_RUN_THEM)
        return image

    def _refuse_if_uncheckable(self) -> None:
        """Raise CheckError before any compile if a check that is needed cannot run here."""
        skips = [
            check.result("skip", reason)
            for check in self.checker.checks
            if (reason := self.checker.why_skipped(check, in_registry=False))
        ]
        self.report.update(checks=tuple(skips))
        verdicts.require_sufficient(skips, self.allowed, _TO_RUN_THEM)
