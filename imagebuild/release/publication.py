"""The registry's part in a build: before it, whether it is needed; after it, its release."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from imagebuild.checks.checker import Checker
from imagebuild.checks.definitions import Check
from imagebuild.engine.images import id_of
from imagebuild.errors import CheckError, ImagebuildError, RecipeError, UsageError
from imagebuild.events import Warned
from imagebuild.release import verdicts
from imagebuild.release.candidate_checks import check_candidate
from imagebuild.release.releaser import Candidate, Releaser
from imagebuild.results.recipe_result import CheckResult
from imagebuild.results.tier import Tier
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import ResultBuilder

_TO_SPLIT = (
    "Upload it with --candidate, and run `imagebuild verify` and `promote` on a host that can."
)


@dataclass
class Publication:
    checker: Checker
    releaser: Releaser
    report: ResultBuilder
    is_release: bool
    """Otherwise it stays a candidate."""
    allowed: Collection[Tier]
    candidate: Candidate | None = None
    _standing: list[tuple[Check, CheckResult]] = field(default_factory=list)
    """Failures of an earlier build of this key that this host cannot disprove."""

    def claim_tags(self, claimed: dict[str, str]) -> None:
        """A candidate's tags are only foreseen: `promote` may be given others, or other values."""
        stack, destination = self.checker.stack, self.releaser.destination
        try:
            (destination if self.is_release else destination.anywhere(stack)).claim(stack, claimed)
        except (RecipeError, UsageError) as error:
            if self.is_release or destination.tags or not destination.is_named(stack):
                raise
            self.checker.tasks.services.emit(Warned(error.problems[0]))

    def refuse_if_unchecked(self, key: Callable[[], str]) -> None:
        reasons = {check.hash: self.checker.why_skipped(check) for check in self.checker.checks}
        skipped = [check for check in self.checker.checks if reasons[check.hash]]
        if any(check.tier not in self.allowed for check in skipped):
            # Another host may have run them on this very image.
            with suppress(ImagebuildError):
                if found := self.releaser.by_key(key()):
                    skipped = [check for check, _ in verdicts.unpassed(found.verdict, skipped)]
        results = tuple(check.result("skip", reasons[check.hash] or "") for check in skipped)
        try:
            verdicts.require_sufficient(results, self.allowed, _TO_SPLIT)
        except CheckError:
            self.report.update(checks=results)
            raise

    def look_for(self, key: str) -> Candidate | None:
        """The candidate with this key. One that has failed is built again."""
        found = self.releaser.by_key(key)
        failures = verdicts.failures(found.verdict, self.checker.checks) if found else []
        self._standing = [pair for pair in failures if self.checker.why_skipped(pair[0])]
        if self.is_release:
            verdicts.require_no_failure(result for _, result in self._standing)
        if found and not failures:
            self.candidate = found
            self.report.update(image=str(found.image))
        else:
            self.releaser.tasks.services.registry.require_push_access(self.releaser.repository)
        return self.candidate

    def check_and_upload(self, final: KeyedStep) -> None:
        """An image that fails a check never leaves this machine."""
        listed = [check for check in self.checker.checks if check.tier != "fabric"]
        # By its id: another process may give the name to its own build of this key at any time.
        image = id_of(final.image(), self.checker.tasks.services.engine)
        results = self.checker.run(listed, image, in_registry=False)
        self.report.update(checks=tuple(results))
        verdicts.require_no_failure(results)
        # The key must not lead to a digest that has not taken over its failures yet.
        uploaded = self.releaser.upload(image, final.key, aside=bool(self._standing))
        if image in uploaded.ids and self.checker.tasks.services.engine.image(image):
            self.releaser.store_sbom(uploaded, image)
        else:  # such a process has come between, so `complete` checks what the registry got
            listed, results = [], []
            self.report.update(checks=())
        for check, failure in self._standing:
            listed.append(check)
            results.append(failure)
        self.candidate = self.releaser.record(uploaded, listed, results)
        if self._standing:
            self.releaser.put_forward(uploaded)

    def complete(self) -> None:
        """Runs what the candidate still lacks, and for a release, moves the tags."""
        assert self.candidate is not None
        self.report.update(
            repository=self.candidate.image.repository, digest=self.candidate.image.digest
        )
        tried = {each.title for each in self.report.result.checks}
        unpassed = verdicts.unpassed(self.candidate.verdict, self.checker.checks)
        lacking = [check for check, _ in unpassed if check.title not in tried]
        candidate, results = check_candidate(
            self.candidate, lacking, self.checker, self.releaser, self.report
        )
        for_verify = {check.title for check, _ in self._standing}
        verdicts.require_no_failure(each for each in results if each.title not in for_verify)
        if self.is_release:
            self.report.update(
                release=self.releaser.promote(candidate, self.checker.checks, self.allowed)
            )
