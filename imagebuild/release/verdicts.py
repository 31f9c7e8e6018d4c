"""When a digest may have a release tag."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from pydantic import ValidationError

from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError, Problem, RegistryError
from imagebuild.release.records import Checked, Releases, Verdict
from imagebuild.results.recipe_result import CheckResult
from imagebuild.results.tier import Tier

FORMAT = 1


Stored = TypeVar("Stored", Verdict, Releases)


def parse(kind: type[Stored], content: bytes | None, digest: str) -> Stored:
    """One that is missing, damaged or about another image says nothing."""
    try:
        stated = json.loads(content or b"{}").get("schema")
        if isinstance(stated, int) and stated > FORMAT:
            message = f"what the registry holds on {digest} has schema {stated}"
            raise RegistryError(message, remedy="Upgrade imagebuild.")
        stored = kind.model_validate_json(content or b"{}")
    except (ValidationError, ValueError, AttributeError):
        return kind(digest=digest)
    return stored if stored.digest == digest else kind(digest=digest)


def render(stored: Verdict | Releases) -> bytes:
    return stored.model_dump_json(by_alias=True, indent=2).encode()


def joined(one: Verdict, other: Verdict) -> Verdict:
    """The later result of each check; but a skip never takes the place of a run."""
    entries = [*one.checks.items(), *other.checks.items()]
    entries.sort(key=lambda pair: (pair[1].result != "skip", pair[1].at))
    return one.model_copy(update={"checks": dict(entries)})


def with_results(
    verdict: Verdict, checks: Sequence[Check], results: Sequence[CheckResult], now: str
) -> Verdict:
    """The latest run of a check stands. A skip is no run, so machines can share the tiers."""
    held = dict(verdict.checks)
    for check, result in zip(checks, results, strict=True):
        if result.result != "skip" or check.hash not in held:
            held[check.hash] = Checked(
                name=check.name,
                component=check.component,
                tier=check.tier,
                result=result.result,
                detail=result.detail.partition("\n")[0],
                at=now,
            )
    return verdict.model_copy(update={"checks": held})


def results(verdict: Verdict, checks: Iterable[Check]) -> tuple[CheckResult, ...]:
    """What the verdict says of each check as the recipe has it now."""
    found = ((check, verdict.checks.get(check.hash)) for check in checks)
    return tuple(
        check.result(held.result, held.detail)
        if held
        else check.result("skip", "not run on this digest")
        for check, held in found
    )


def unpassed(verdict: Verdict, checks: Sequence[Check]) -> list[tuple[Check, CheckResult]]:
    held = zip(checks, results(verdict, checks), strict=True)
    return [(check, result) for check, result in held if result.result != "pass"]


def failures(verdict: Verdict, checks: Sequence[Check]) -> list[tuple[Check, CheckResult]]:
    """With any of these, a candidate is built again."""
    return [(check, held) for check, held in unpassed(verdict, checks) if held.result == "fail"]


def require_no_failure_left_behind(verdict: Verdict, current: Iterable[CheckResult]) -> None:
    """A check that failed may be mended and run again. Taking it out of the recipe is no pass."""
    passed = {(each.component, each.name) for each in current if each.result == "pass"}
    for held in verdict.checks.values():
        if held.result == "fail" and (held.component, held.name) not in passed:
            raise CheckError(
                f"check '{held.name}' failed on this digest, and has not passed since",
                details=[held.detail],
                remedy="Run `imagebuild verify` with that check, mended if it was at fault.",
            )


def require_no_failure(found: Iterable[CheckResult]) -> None:
    problems = []
    for result in found:
        if result.result == "fail":
            why, *lines = result.detail.split("\n")
            where = str(result.log) if result.log else None
            problems.append(
                Problem(f"check '{result.title}' failed: {why}", where, None, tuple(lines))
            )
    if problems:
        raise CheckError.of(problems)


def require_sufficient(
    found: Sequence[CheckResult], allowed: Collection[Tier], remedy: str
) -> None:
    """Skipped is never passed."""
    require_no_failure(found)
    if lacking := [each for each in found if each.result == "skip" and each.tier not in allowed]:
        tiers = [tier for tier in ("gpu", "fabric") if any(each.tier == tier for each in lacking)]
        way_round = " ".join(f"--allow-skip {tier}" for tier in tiers)
        raise CheckError(
            "these checks are needed, and were skipped",
            details=(f"{each.title} ({each.tier}): {each.detail}" for each in lacking),
            remedy=remedy + f" Or go without them, on the record, with {way_round}." * bool(tiers),
        )


def skips_used(found: Iterable[CheckResult]) -> tuple[Tier, ...]:
    return tuple(dict.fromkeys(each.tier for each in found if each.result == "skip"))
