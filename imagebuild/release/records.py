"""The documents that a registry keeps about an image: its verdict and its releases.

Other versions of imagebuild read them, so no JSON key may change.
"""

from pydantic import BaseModel, ConfigDict, Field

from imagebuild.results.recipe_result import CheckResult, Outcome
from imagebuild.results.tier import Tier


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True)


class Checked(_Stored):
    """The recorded result of one check."""

    name: str
    component: str | None
    tier: Tier
    result: Outcome
    detail: str
    at: str

    def as_result(self) -> CheckResult:
        return CheckResult(self.name, self.tier, self.result, self.detail, self.component)

    def as_document(self) -> dict[str, object]:
        return {
            "name": self.name,
            "component": self.component,
            "tier": self.tier,
            "result": self.result,
            "detail": self.detail,
            "at": self.at,
        }


class Released(_Stored):
    """The record of one release. The skips that it allowed do not carry over to a later one."""

    tags: tuple[str, ...]
    allowed_skips: tuple[Tier, ...]
    at: str

    def as_document(self) -> dict[str, object]:
        return {"tags": self.tags, "allowed_skips": self.allowed_skips, "at": self.at}


class Verdict(_Stored):
    """The latest result of each check on one image."""

    format: int = Field(default=1, alias="schema")
    digest: str
    checks: dict[str, Checked] = {}
    """The results, by check hash."""

    def as_document(self) -> dict[str, object]:
        checks = {check_hash: each.as_document() for check_hash, each in self.checks.items()}
        return {"schema": self.format, "digest": self.digest, "checks": checks}


class Releases(_Stored):
    """The releases of one image.

    They are stored apart from the verdict, so that promoting never overwrites a check's result.
    """

    format: int = Field(default=1, alias="schema")
    digest: str
    releases: tuple[Released, ...] = ()

    def as_document(self) -> dict[str, object]:
        releases = [each.as_document() for each in self.releases]
        return {"schema": self.format, "digest": self.digest, "releases": releases}
