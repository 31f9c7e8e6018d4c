"""Why a registry refused a request, and what to do about it. Each words that in its own way."""

import json
import re
from contextlib import suppress

from imagebuild.errors import RegistryError
from imagebuild.text.excerpt import printable
from imagebuild.text.secrets import without_secrets

_IMMUTABLE = re.compile(
    r"(?i)\b(is|as|are) immutable\b|cannot be overwritten|permissions to (delete/)?overwrite"
    r"|immutability settings|enabled tag immutability|does not allow updating assets"
)
_ELSEWHERE = "publish to a project without that policy, and replicate the release tags from there."
_POLICIES = {
    r"not signed (by|in) ": "Harbor's policy of signed images only hides candidates and records,"
    f" which are never signed. So {_ELSEWHERE}",
    r"cannot be pulled due to configured policy": "Harbor's policy 'Prevent vulnerable images from"
    f" running' applies. Wait for the scan, add the CVEs to the allowlist, or {_ELSEWHERE}",
    r"(?i)quota has been exceeded|exceed the configured upper limit": "The registry's storage quota"
    " is used up. Delete old images there, or have it raised.",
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


def explanation(body: bytes) -> str:
    """Return each message in the body of a failed response, with its detail, on one line."""
    parts = []
    with suppress(ValueError, TypeError, AttributeError):
        reply = json.loads(body)
        for error in reply.get("errors") or [reply]:  # A token service may give only `details`.
            said = (error.get("message") or error.get("code"), error.get("detail"))
            texts = [_as_text(part) for part in (*said, error.get("details")) if part]
            parts.append(": ".join(dict.fromkeys(texts)))
    return printable(without_secrets(" ".join("; ".join(parts).split())), width=1000)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def recognised(message: str) -> Refusal | None:
    """Return the error for a failure whose text names a rule of the registry, or else None."""
    if _IMMUTABLE.search(message):
        remedy = "The registry does not let this tag be overwritten. Use a new tag, or exempt it."
        return ImmutableTag(message, remedy=remedy)
    for pattern, remedy in _POLICIES.items():
        if re.search(pattern, message):
            return Refusal(message, remedy=remedy)
    return None
