"""Parsing, updating and querying verdicts, and turning bad check results into errors."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError, Problem, RegistryError
from imagebuild.release.records import Checked, CheckEntry, Verdict
from imagebuild.results.recipe_result import CheckResult
from imagebuild.results.tier import SKIPPABLE_TIERS, Tier


def require_readable(content: str | bytes | None, digest: str, newest: int) -> None:
    """Raise RegistryError for a document that a later version of imagebuild wrote."""
    with suppress(ValueError, AttributeError):
        schema = json.loads(content or b"{}").get("schema")
        if isinstance(schema, int) and schema > newest:
            raise RegistryError(
                f"the registry's record of {digest} has schema {schema}, "
                f"but this imagebuild reads only schema {newest}",
                remedy="Upgrade imagebuild.",
            )


def as_entry(check_hash: str, checked: Checked) -> CheckEntry:
    """Return a verdict's result as a record holds it."""
    return CheckEntry(
        hash=check_hash,
        name=checked.name,
        component=checked.component,
        tier=checked.tier,
        result="unknown" if checked.is_in_doubt else checked.result,
        detail=checked.detail,
    )


def with_results(
    verdict: Verdict, checks: Sequence[Check], results: Sequence[CheckResult], now: str
) -> Verdict:
    """Return the verdict with these results added.

    A run replaces an earlier result. A skip does not, so each machine can run a different tier.
    """
    records = dict(verdict.checks)
    for check, result in zip(checks, results, strict=True):
        if result.result != "skip" or check.hash not in records:
            records[check.hash] = Checked(
                name=check.name,
                component=check.component,
                tier=check.tier,
                result=result.result,
                detail=result.detail.partition("\n")[0],
                at=now,
            )
    return verdict.model_copy(update={"checks": records})


def without_failures(verdict: Verdict) -> Verdict:
    """Return the verdict as if the checks that failed had not run."""
    unrun = {"result": "skip", "detail": "not run on this digest"}
    checks = {
        check_hash: each.model_copy(update=unrun) if each.result == "fail" else each
        for check_hash, each in verdict.checks.items()
    }
    return verdict.model_copy(update={"checks": checks})


def results(verdict: Verdict, checks: Iterable[Check]) -> tuple[CheckResult, ...]:
    """Return the result recorded under each check's hash, or a skip where there is none."""
    found = []
    for check in checks:
        if record := verdict.checks.get(check.hash):
            found.append(check.result(record.result, record.detail))
        else:
            found.append(check.result("skip", verdict.doubt or "not run on this digest"))
    return tuple(found)


def unpassed(verdict: Verdict, checks: Sequence[Check]) -> list[tuple[Check, CheckResult]]:
    """Return each check that has failed or has not run, with its result."""
    pairs = zip(checks, results(verdict, checks), strict=True)
    return [(check, result) for check, result in pairs if result.result != "pass"]


def failures(verdict: Verdict, checks: Sequence[Check]) -> list[tuple[Check, CheckResult]]:
    """Return each check that has failed, with its result."""
    pairs = unpassed(verdict, checks)
    return [(check, result) for check, result in pairs if result.result == "fail"]


def require_no_failure(found: Iterable[CheckResult]) -> None:
    """Raise one CheckError that lists every failed check, if there is any."""
    problems = []
    for result in found:
        if result.result == "fail":
            why, *lines = result.detail.split("\n")
            message = f"check '{result.title}' failed: {why}"
            problems.append(Problem(message, result.log, details=lines))
    if problems:
        raise CheckError.of(problems)


def require_sufficient(
    found: Sequence[CheckResult], allowed: Collection[Tier], remedy: str
) -> None:
    """Raise CheckError if a check failed, or was skipped and its tier is not in `allowed`."""
    require_no_failure(found)
    missing = [each for each in found if each.result == "skip" and each.tier not in allowed]
    if not missing:
        return
    missing_tiers = {each.tier for each in missing}
    flags = [f"--allow-skip {tier}" for tier in SKIPPABLE_TIERS if tier in missing_tiers]
    if flags:
        remedy += f" Or skip them with {' '.join(flags)}; a release records the skip."
    raise CheckError(
        "these checks are needed, and were skipped",
        details=(f"{each.title} ({each.tier}): {each.detail}" for each in missing),
        remedy=remedy,
    )
