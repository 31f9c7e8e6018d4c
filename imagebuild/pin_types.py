"""Pins: what a name that can move stood for when it was resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Section = Literal["images", "archives", "commits", "packages"]


class PinKey(NamedTuple):
    """What a pin was resolved from. The pin applies only while a recipe asks for just that."""

    section: Section
    subject: str


Lock = Mapping[PinKey, str]


@dataclass(frozen=True)
class Pins:
    """What one stack's base and sources are, as far as that is known."""

    base: str | None
    """The registry's digest, or the id of an image that is only in the local engine."""
    sources: Mapping[str, str]
    """A sha256 or a commit id, by component."""
    builder: str | None = None
    folder: str | None = None
    """The digest of the folder of the user's Dockerfile."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """The version of all that apt adds to the base. Without --refresh, apt is left to choose."""


@dataclass(frozen=True)
class PinChange:
    """A pin that `--refresh` took further."""

    name: str
    """A component, `base`, `builder` or `apt`."""
    subject: str
    before: str | None
    after: str | None
