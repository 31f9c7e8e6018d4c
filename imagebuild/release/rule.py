"""The release rule: whether release tags may move to an image."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError
from imagebuild.release import verdicts
from imagebuild.release.records import Verdict
from imagebuild.results.recipe_result import CheckResult
from imagebuild.results.tier import SKIPPABLE_TIERS, Tier


@dataclass(frozen=True)
class Failure:
    """A recorded failure that blocks the release."""

    result: CheckResult
    is_current: bool
    """False if the recipe has changed or dropped the check since it failed."""


@dataclass(frozen=True)
class Decision:
    """What the release rule says about one image."""

    failed: tuple[Failure, ...]
    missing: tuple[CheckResult, ...]
    """The checks that have not run and may not be skipped."""
    skipped_tiers: tuple[Tier, ...]
    """The tiers with a check that has not run and may be skipped."""

    @property
    def allows_release(self) -> bool:
        return not self.failed and not self.missing


def decide(checks: Sequence[Check], verdict: Verdict, allow_skip: Collection[Tier]) -> Decision:
    """Decide whether an image with this verdict may be released.

    Every check must have passed under its current hash. A gpu or fabric check that has not run is
    excused if `allow_skip` names its tier; no other tier is ever excused. A recorded failure
    blocks until a check of that name passes, even if the recipe has changed or dropped the check.
    """
    results = verdicts.results(verdict, checks)
    failed = [Failure(each, is_current=True) for each in results if each.result == "fail"]

    current_hashes = {check.hash for check in checks}
    passed = {(each.component, each.name) for each in results if each.result == "pass"}
    for check_hash, record in verdict.checks.items():
        is_old_failure = record.result == "fail" and check_hash not in current_hashes
        if is_old_failure and (record.component, record.name) not in passed:
            failed.append(Failure(record.as_result(), is_current=False))

    excused = [tier for tier in SKIPPABLE_TIERS if tier in allow_skip]
    not_run = [each for each in results if each.result == "skip"]
    missing = [each for each in not_run if each.tier not in excused]
    skipped_tiers = [tier for tier in excused if any(each.tier == tier for each in not_run)]
    return Decision(tuple(failed), tuple(missing), tuple(skipped_tiers))


def enforce(decision: Decision, remedy: str) -> None:
    """Raise CheckError unless the decision allows a release.

    `remedy` tells the user how to get the missing checks run.
    """
    if decision.allows_release:
        return
    current_failures = [each.result for each in decision.failed if each.is_current]
    verdicts.require_sufficient([*current_failures, *decision.missing], (), remedy)

    old_failure = decision.failed[0].result
    raise CheckError(
        f"check '{old_failure.name}' failed on this digest, and has not passed since",
        details=[old_failure.detail],
        remedy="Keep the check in the recipe, fix it if it was wrong, and run `imagebuild verify`.",
    )
