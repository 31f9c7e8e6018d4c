"""The release rule: whether release tags may move to an image."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError
from imagebuild.release import verdicts
from imagebuild.release.records import Checked, CheckEntry, Record, Verdict
from imagebuild.results.recipe_result import CheckResult
from imagebuild.results.tier import SKIPPABLE_TIERS, Tier


@dataclass(frozen=True)
class FailedCheck:
    """A recorded failure that blocks the release."""

    result: CheckResult
    is_current: bool
    """False if the recipe has changed or dropped the check since it failed."""


@dataclass(frozen=True)
class Decision:
    """What the release rule says about one image."""

    failed: tuple[FailedCheck, ...]
    missing: tuple[CheckResult, ...]
    """The checks that have not run and may not be skipped."""
    skipped_tiers: tuple[Tier, ...]
    """The tiers with a check that has not run and may be skipped."""
    in_doubt: tuple[CheckResult, ...] = ()
    """The checks of which a failure may have been lost. They cannot be skipped."""
    withdrawal: Record | None = None
    answers_for: tuple[CheckEntry, ...] = ()
    """The checks that the decision rests on."""

    @property
    def allows_release(self) -> bool:
        return not (self.failed or self.missing or self.in_doubt or self.withdrawal)


def decide(checks: Sequence[Check], verdict: Verdict, allow_skip: Collection[Tier]) -> Decision:
    """Decide whether an image with this verdict may be released. `checks` are today's.

    Each check that the image answers for must have passed. One of a skippable tier that has not run
    is excused if `allow_skip` names its tier. No other tier is ever excused, nor is a failure, a
    check whose result is in doubt, or a withdrawal.
    """
    today = {
        check.hash: verdict.checks.get(check.hash) or _not_run(check, verdict)
        for check in checks
        if not _predates(verdict, check)
    }
    required = _required(today, verdict)

    failed = [
        FailedCheck(each.as_result(), is_current=check_hash in today)
        for check_hash, each in required.items()
        if each.result == "fail"
    ]
    in_doubt = [each.as_result() for each in required.values() if each.is_in_doubt]
    not_run = [each for each in required.values() if each.result == "skip" and not each.is_in_doubt]
    excused = [tier for tier in SKIPPABLE_TIERS if tier in allow_skip]
    missing = [each.as_result() for each in not_run if each.tier not in excused]
    skipped_tiers = [tier for tier in excused if any(each.tier == tier for each in not_run)]
    return Decision(
        tuple(failed),
        tuple(missing),
        tuple(skipped_tiers),
        tuple(in_doubt),
        verdict.withdrawal,
        tuple(verdicts.as_entry(check_hash, each) for check_hash, each in required.items()),
    )


def _predates(verdict: Verdict, check: Check) -> bool:
    """Tell whether the image was uploaded before imagebuild gave such an image this check."""
    names = {(each.component, each.name) for each in verdict.checks.values()}
    return check.is_recent and not verdict.doubt and (check.component, check.name) not in names


def _required(today: Mapping[str, Checked], verdict: Verdict) -> dict[str, Checked]:
    """Return the checks that the image answers for, by hash.

    Those are today's and all that it was built with or has been given since. An image that is
    released again answers only for those that it shipped under. Where an earlier version of one of
    today's checks has not passed, today's version can take its place.
    """
    if verdict.shipped_under is None:
        required = dict(today)
        earlier = verdict.checks.keys() - today.keys()
    else:
        required = {key: each for key, each in today.items() if key in verdict.shipped_under}
        earlier = set(verdict.shipped_under - today.keys())

    hashes_today = {(each.component, each.name): key for key, each in today.items()}
    for check_hash in sorted(earlier):
        check = verdict.checks[check_hash]
        successor = hashes_today.get((check.component, check.name))
        if check.result == "pass":
            if not successor or successor not in required:
                required[check_hash] = check
        elif successor:
            required[successor] = today[successor]
            may_have_failed = check.result == "fail" or check.is_in_doubt
            if may_have_failed and today[successor].result != "pass":
                required[check_hash] = check
        else:
            required[check_hash] = check
    return required


def _not_run(check: Check, verdict: Verdict) -> Checked:
    return Checked(
        name=check.name,
        component=check.component,
        tier=check.tier,
        result="skip",
        detail=verdict.doubt or "not run on this digest",
        at="",
        is_in_doubt=bool(verdict.doubt),
    )


def enforce(decision: Decision, remedy: str) -> None:
    """Raise CheckError unless the decision allows a release.

    `remedy` tells the user how to get the missing checks run.
    """
    if withdrawal := decision.withdrawal:
        raise CheckError(
            f"this image was withdrawn at {withdrawal.at}, so the tags stay as they are",
            details=[f"{withdrawal.digest}, on {withdrawal.host}: {withdrawal.reason}"],
            remedy="Change the recipe. Or, to release it after all, run `imagebuild promote` with "
            "the same repository and tags, its --digest, and --reinstate.",
        )
    verdicts.require_no_failure(each.result for each in decision.failed if each.is_current)
    if decision.failed:
        old_failure = decision.failed[0].result
        raise CheckError(
            f"check '{old_failure.name}' failed on this digest, and has not passed since",
            details=[old_failure.detail],
            remedy="Keep the check in the recipe, fix it if it was wrong, "
            "and run `imagebuild verify`.",
        )
    if decision.in_doubt:
        raise CheckError(
            "these checks may have failed, so they must pass again and cannot be skipped",
            details=(f"{each.title} ({each.tier}): {each.detail}" for each in decision.in_doubt),
            remedy=remedy,
        )
    verdicts.require_sufficient(decision.missing, (), remedy)
