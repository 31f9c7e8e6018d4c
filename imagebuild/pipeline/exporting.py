"""Finding the image to export, which must have passed all that a release must pass."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.checks.checker import Checker
from imagebuild.engine.images import id_of
from imagebuild.errors import CheckError
from imagebuild.executor.executor import BuildOptions
from imagebuild.host import disk
from imagebuild.oci.reference import Reference
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.pipeline import building
from imagebuild.release import candidate_checks, carrying, ledger, pruned, rule, verdicts
from imagebuild.release.attachments import Attachments
from imagebuild.release.history import ReleaseLog
from imagebuild.release.published import Candidate
from imagebuild.release.records import Record
from imagebuild.results.tier import Tier
from imagebuild.steps import keys
from imagebuild.tasks import ResultBuilder

_TO_RUN_THEM = (
    "Upload the image with `imagebuild build --candidate`, run `imagebuild verify` on a host that "
    "can run them, and export it with --digest."
)


@dataclass(frozen=True)
class ImageFinder:
    """Gives the id of a local image that may be exported, or raises the reason why it may not."""

    target: Target
    checker: Checker
    resolver: PinResolver
    allowed: Collection[Tier]
    report: ResultBuilder

    def pulled(self, candidate: Candidate) -> str:
        """Judge a published image, and pull it."""
        self._judge(candidate)
        candidate_checks.pull(candidate.image, self.checker)
        return id_of(str(candidate.image), self.resolver.services.engine)

    def archive(self, candidate: Candidate, since: Reference | None, output: Path) -> None:
        """Judge a published image, and copy it with its proof into an archive, with no engine."""
        self._judge(candidate)
        services, stack = self.resolver.services, self.target.stack
        source = Attachments(services.registry, candidate.image)
        with (
            self.checker.tasks.start("export", str(output)),
            disk.atomically(output) as partial,
            partial.open("wb") as file,
        ):
            carrying.write_archive(source, stack, since, file, services.emit)

    def _judge(self, candidate: Candidate) -> None:
        """Raise CheckError unless the image's records would let `promote` release it."""
        image, checks = candidate.image, self.checker.checks
        self.report.update(key=candidate.subject.key, image=str(image), digest=image.digest)
        self.report.update(
            repository=image.repository, checks=verdicts.results(candidate.verdict, checks)
        )
        decision = rule.decide(checks, candidate.verdict, self.allowed)
        # Only the history has the withdrawal of another build of the same key.
        listed = self._history(image).withdrawals()
        covering = ledger.covering(listed, image.digest, candidate.subject.key)
        _require_not_withdrawn(str(image), [*filter(None, [decision.withdrawal]), *covering])
        rule.enforce(decision, "Run `imagebuild verify` on a host that can run them.")

    def require_clean_key(self, repository: Reference, key: str) -> None:
        """Raise CheckError if the key was withdrawn or had failed when `prune` deleted it."""
        history = self._history(repository)
        _require_not_withdrawn("this image", ledger.covering(history.withdrawals(), None, key))
        verdict = ledger.verdict("", pruned.failures(history, key))
        failures = verdicts.failures(verdict, self.checker.checks)
        # A check that can run here will, and then its result counts.
        verdicts.require_no_failure(
            result
            for check, result in failures
            if self.checker.why_skipped(check, in_registry=False)
        )

    def _history(self, repository: Reference) -> ReleaseLog:
        return ReleaseLog(self.resolver.services.registry, repository, self.target.stack.name)

    def built(self, build_options: BuildOptions) -> str:
        """Build what is missing of the image, and run its checks."""
        self._refuse_if_uncheckable()
        final = keys.keyed_steps(self.target.stack, self.resolver.complete(self.target))[-1]
        request = building.Goal(
            build_options=build_options,
            only=(final.name,),
            shell_arguments={self.target.stack.name: self.checker.tasks.shell_arguments},
        )
        [self.report.result] = building.build_targets([self.target], request, self.resolver)
        if self.report.result.error:
            raise self.report.result.error.as_error()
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


def _require_not_withdrawn(image: str, withdrawals: Sequence[Record]) -> None:
    if withdrawals:
        raise CheckError(
            f"{image} was withdrawn at {withdrawals[0].at}: {withdrawals[0].reason}",
            remedy="Choose another release from `imagebuild history`, with --digest.",
        )
