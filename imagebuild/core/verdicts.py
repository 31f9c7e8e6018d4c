"""When a digest may have a release tag."""

import json
from collections.abc import Collection, Iterable, Sequence

from pydantic import ValidationError

from imagebuild.core.checks import Check
from imagebuild.errors import CheckError, Problem, RegistryError
from imagebuild.model.result import CheckResult
from imagebuild.model.tier import Tier
from imagebuild.model.verdict import Checked, Verdict

FORMAT = 1


def parse(content: bytes | None, digest: str) -> Verdict:
    """One that is missing, damaged or about another image says nothing."""
    try:
        stated = json.loads(content or b"{}").get("schema")
        if isinstance(stated, int) and stated > FORMAT:
            message = f"the verdict on {digest} has schema {stated}"
            raise RegistryError(message, remedy="Upgrade imagebuild.")
        verdict = Verdict.model_validate_json(content or b"{}")
    except (ValidationError, ValueError, AttributeError):
        return Verdict(digest=digest)
    return verdict if verdict.digest == digest else Verdict(digest=digest)


def render(verdict: Verdict) -> bytes:
    return verdict.model_dump_json(by_alias=True, indent=2).encode()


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
            "a release tag needs every check to pass, and these were skipped",
            details=(f"{each.title} ({each.tier}): {each.detail}" for each in lacking),
            remedy=remedy + f" Or go without them, on the record, with {way_round}." * bool(tiers),
        )


def skips_used(found: Iterable[CheckResult]) -> tuple[Tier, ...]:
    return tuple(dict.fromkeys(each.tier for each in found if each.result == "skip"))
