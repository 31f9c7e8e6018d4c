"""Why a registry refused a request, and what to do about it. Each words that in its own way."""

import re

from imagebuild.errors import RegistryError

_IMMUTABLE = re.compile(
    r"(?i)\b(is|as|are) immutable\b|cannot be overwritten|permissions to (delete/)?overwrite"
)
_ELSEWHERE = "publish to a project without that policy, and replicate the release tags from there."
_POLICIES = {
    r"not signed (by|in) ": "Harbor's policy of signed images only hides candidates and records,"
    f" which are never signed. So {_ELSEWHERE}",
    r"cannot be pulled due to configured policy": "Harbor's policy 'Prevent vulnerable images from"
    f" running' applies. Wait for the scan, add the CVEs to the allowlist, or {_ELSEWHERE}",
    # An engine on the containerd store passes on only the status.
    r"\b412,? Precondition Failed": "Harbor answers so to a push of an immutable tag, and to a pull"
    f" that its policy on signatures or vulnerabilities forbids. For a pull, {_ELSEWHERE}",
}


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
    for pattern, remedy in _POLICIES.items():
        if re.search(pattern, message):
            return Refusal(message, remedy=remedy)
    return None
