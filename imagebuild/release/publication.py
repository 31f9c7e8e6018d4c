"""The stages that `build --candidate` and `build --push` add before and after compiling."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from imagebuild.checks.checker import Checker
from imagebuild.checks.definitions import Check
from imagebuild.engine.images import id_of
from imagebuild.errors import ImagebuildError, RecipeError, UsageError
from imagebuild.events import Warned
from imagebuild.pin_types import Pins
from imagebuild.release import ledger, rule, verdicts
from imagebuild.release.candidate_checks import check_candidate
from imagebuild.release.published import Candidate
from imagebuild.release.records import CheckEntry, Record, Verdict
from imagebuild.release.releaser import Releaser
from imagebuild.results.recipe_result import CheckResult
from imagebuild.results.tier import CLUSTER_TIERS, Tier
from imagebuild.steps import manifest
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import ResultBuilder

_TO_SPLIT = (
    "Upload the image with --candidate, then run `imagebuild verify` on a host that can run them, "
    "and `imagebuild promote`."
)


@dataclass
class Publication:
    """The publishing of one recipe. Its public methods are in the order that a build calls them."""

    checker: Checker
    releaser: Releaser
    report: ResultBuilder
    is_release: bool
    """Whether to move the release tags. If not, the image stays a candidate."""
    allowed: Collection[Tier]
    """The tiers that a release may skip."""
    candidate: Candidate | None = None
    _standing: list[tuple[Check, CheckResult]] = field(default_factory=list)
    """The checks that failed on an earlier build of this key, and that this host cannot rerun."""
    _replaced: Candidate | None = None
    """The earlier build of this key that a new one replaces."""
    _pruned: list[Record] = field(default_factory=list)
    """What stood against the builds of this key that `prune` has deleted."""
    _by_key: dict[str, Candidate | None] = field(default_factory=dict, init=False)

    def claim_tags(self, claimed: dict[str, str]) -> None:
        """Add the release tags to `claimed`, and raise an error if one is invalid or taken.

        For a candidate, a problem with the recipe's own tags is only a warning, because `promote`
        may be given other tags or values.
        """
        stack = self.checker.stack
        destination = self.releaser.destination
        if self.is_release:
            destination.claim(stack, claimed)
            return
        try:
            destination.anywhere(stack).claim(stack, claimed)
        except (RecipeError, UsageError) as error:
            if destination.tags or not destination.is_named(stack):
                raise
            self.checker.tasks.services.emit(Warned(error.problems[0]))

    def refuse_if_unchecked(self, key: Callable[[], str]) -> None:
        """Raise CheckError if the release needs a check that this host cannot run.

        `key` returns the image's key. It is called only if such a check exists.
        """
        checks = self.checker.checks
        verdict = self._best_case(Verdict(digest=""))
        if rule.decide(checks, verdict, self.allowed).allows_release:
            return
        # Another host may already have run the missing checks on this same image.
        with suppress(ImagebuildError):
            if found := self._earlier_build(key()):
                verdict = self._best_case(verdicts.without_failures(found.verdict))
        decision = rule.decide(checks, verdict, self.allowed)
        if not decision.allows_release:
            skips = tuple(result for _, result in verdicts.unpassed(verdict, checks))
            self.report.update(checks=skips)
        rule.enforce(decision, _TO_SPLIT)

    def look_for(self, key: str, final: KeyedStep | None = None) -> Candidate | None:
        """Return the candidate with this key, or None if the image has to be built.

        A candidate is built again if it has failed a check, or holds a compile that `--rebuild` has
        superseded. Raise CheckError if a release is wanted and that could not clear the failure.
        """
        checks = self.checker.checks
        self.releaser.revision_here(key)  # Read it now: the files may be edited during the build.
        if self.is_release:
            self.releaser.require_free_tags(key)
        if found := self._earlier_build(key):
            failures = verdicts.failures(found.verdict, checks)
            rebuilds = manifest.rebuilds(found.subject.manifest)
            is_superseded = final is not None and final.is_superseded(rebuilds)
            if (not failures or found.verdict.withdrawal) and not is_superseded:
                self.candidate = found
                self.report.update(image=str(found.image))
                return found
            self._replaced = found
        else:
            self._pruned = self.releaser.pruned_failures(key)
            failures = verdicts.failures(ledger.verdict("", self._pruned), checks)
        self._standing = [
            (check, result) for check, result in failures if self.checker.why_skipped(check)
        ]
        if self.is_release:
            verdicts.require_no_failure(result for _, result in self._standing)
        self.releaser.tasks.services.registry.require_push_access(self.releaser.repository)
        return None

    def check_and_upload(self, final: KeyedStep, pins: Pins) -> None:
        """Check the built image on this host, and upload it only if no check fails."""
        engine = self.checker.tasks.services.engine
        checks = self.checker.checks
        # Use the id: another process may give the name to its own build of this key at any time.
        image = id_of(final.image(), engine)
        here = [check for check in checks if check.tier not in CLUSTER_TIERS]
        results = self.checker.run(here, image, in_registry=False)
        self.report.update(checks=tuple(results))
        verdicts.require_no_failure(results)

        # The key leads to the image only once its documents and its records are all there.
        uploaded = self.releaser.upload(image, final.key, self._pruned)
        self.releaser.store_sbom(uploaded, image)
        self.releaser.store_provenance(uploaded, pins)
        recording = self.releaser.recording(uploaded)
        by_title = {result.title: result for result in results}
        for check in checks:
            unrun = check.result("skip", "not run on this digest")
            recording.add_result(check, by_title.get(check.title, unrun))
        if self._replaced and self._replaced.image == uploaded.image:
            record = recording.end()
        else:
            record = recording.end_upload(self._inherited())
        self.candidate = uploaded.with_record(record)
        self.releaser.make_candidate(uploaded, self._replaced)

    def complete(self) -> None:
        """Run the checks that the candidate has not passed. For a release, then move the tags."""
        assert self.candidate is not None
        image = self.candidate.image
        self.report.update(repository=image.repository, digest=image.digest)
        tried = {each.title for each in self.report.result.checks}
        unpassed = verdicts.unpassed(self.candidate.verdict, self.checker.checks)
        to_run = [check for check, _ in unpassed if check.title not in tried]
        candidate, results = check_candidate(
            self.candidate, to_run, self.checker, self.releaser, self.report
        )
        # A failure that this host cannot rerun is left for `verify`, and does not fail the build.
        left_for_verify = {check.title for check, _ in self._standing}
        verdicts.require_no_failure(each for each in results if each.title not in left_for_verify)
        if self.is_release:
            release = self.releaser.promote(candidate, self.checker.checks, self.allowed)
            self.report.released(release)

    def _earlier_build(self, key: str) -> Candidate | None:
        if key not in self._by_key:
            self._by_key[key] = self.releaser.by_key(key)
        return self._by_key[key]

    def _inherited(self) -> list[CheckEntry]:
        """Return what spoke against the earlier build of this key. A rebuild does not clear it."""
        if self._replaced is None:
            return []
        decision = rule.decide(self.checker.checks, self._replaced.verdict, ())
        known = {
            key: verdicts.as_entry(key, each) for key, each in self._replaced.verdict.checks.items()
        }
        entries = {entry.hash: entry for entry in decision.answers_for} | known
        return [entry for entry in entries.values() if entry.result != "pass"]

    def _best_case(self, verdict: Verdict) -> Verdict:
        """Return the verdict as it would be if every check that this host can run had passed."""
        results = []
        for check in self.checker.checks:
            if reason := self.checker.why_skipped(check):
                results.append(check.result("skip", reason))
            else:
                results.append(check.result("pass", "assumed to pass"))
        return verdicts.with_results(verdict, self.checker.checks, results, now="")
