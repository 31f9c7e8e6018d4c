"""Functions on verdicts and releases that more general ones have replaced."""

from collections.abc import Iterable

from imagebuild.oci.interface import Registry
from imagebuild.oci.reference import Reference
from imagebuild.release import own_tags, published, rule
from imagebuild.release.records import Verdict
from imagebuild.results.recipe_result import CheckResult
from imagebuild.results.tier import Tier


def require_no_failure_left_behind(verdict: Verdict, current: Iterable[CheckResult]) -> None:
    """Raise CheckError if the verdict has a failure of a check that `current` has no pass for."""
    passed = {(each.component, each.name) for each in current if each.result == "pass"}
    failed = tuple(
        rule.Failure(record.as_result(), is_current=False)
        for record in verdict.checks.values()
        if record.result == "fail" and (record.component, record.name) not in passed
    )
    rule.enforce(rule.Decision(failed, missing=(), skipped_tiers=()), remedy="")


def skips_used(found: Iterable[CheckResult]) -> tuple[Tier, ...]:
    """Return the tiers that have a skipped check."""
    return tuple(dict.fromkeys(each.tier for each in found if each.result == "skip"))


def stored_sbom(image: Reference, registry: Registry) -> bytes:
    return published.stored_document(image, own_tags.SBOM, registry)
