"""What a registry holds beside an image: which checks it has passed."""

from pydantic import BaseModel, ConfigDict, Field

from imagebuild.results.recipe_result import Outcome
from imagebuild.results.tier import Tier


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True)


class Checked(_Stored):
    name: str
    component: str | None
    tier: Tier
    result: Outcome
    detail: str
    at: str


class Released(_Stored):
    """A record only: what was allowed once is not allowed again."""

    tags: tuple[str, ...]
    allowed_skips: tuple[Tier, ...]
    at: str


class Verdict(_Stored):
    format: int = Field(default=1, alias="schema")
    digest: str
    checks: dict[str, Checked] = {}
    """By the hash of all that the check consists of."""


class Releases(_Stored):
    """Kept apart from the verdict, so that promoting never writes over a check's result."""

    format: int = Field(default=1, alias="schema")
    digest: str
    releases: tuple[Released, ...] = ()
