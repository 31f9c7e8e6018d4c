"""Why a registry refused a request, and what to do about it. Each words that in its own way."""

import re

from imagebuild.errors import RegistryError

_IMMUTABLE = re.compile(r"(?i)\b(is|as|are) immutable\b|cannot be overwritten")


class Refusal(RegistryError):
    """The registry answered with an error."""

    status: int | None = None
    """The HTTP status. It is None after a transfer by the engine, which reports only text."""


class ImmutableTag(Refusal):
    """The tag exists, and the registry lets nobody write it again, maybe not even unchanged."""


def recognised(message: str) -> Refusal | None:
    """Return the error for a failure whose text names a rule of the registry, or else None."""
    if _IMMUTABLE.search(message):
        remedy = "The registry does not let this tag be overwritten. Use a new tag, or exempt it."
        return ImmutableTag(message, remedy=remedy)
    return None
