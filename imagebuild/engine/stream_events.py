"""Reading the events of an engine's streams, whose form varies by engine and version."""

import re
from collections.abc import Mapping
from typing import Any

Event = Mapping[str, Any]

_PUSHED = re.compile(r"\S+: digest: (sha256:[0-9a-f]{64}) size: \d+")


def error(event: Event) -> str | None:
    """Return the failure that an event reports, from `errorDetail` or the older `error`."""
    detail = event.get("errorDetail")
    if detail is None:
        return event.get("error") or None
    return str(detail.get("message") or event.get("error") or "it gave no reason")


def exit_status(event: Event) -> int | None:
    """Return the status of the script that failed. BuildKit and Podman give it only as text."""
    if code := (event.get("errorDetail") or {}).get("code"):
        return int(code)
    found = re.search(r"(?:exit status|exit code:|non-zero code:) (\d+)\s*$", error(event) or "")
    return int(found[1]) if found else None


def auxiliary(event: Event, key: str) -> str | None:
    """Return a value from the event's `aux` object. In BuildKit's events, `aux` is only text."""
    aux = event.get("aux")
    return aux.get(key) if isinstance(aux, dict) else None


def pushed_digest(event: Event) -> str | None:
    """Return the digest that a push ended with. Only the classic image store puts it in `aux`."""
    found = _PUSHED.fullmatch((event.get("status") or "").strip())
    return found[1] if found else auxiliary(event, "Digest")


def bytes_moved(event: Event) -> int:
    return int((event.get("progressDetail") or {}).get("current") or 0)


def progress(event: Event) -> str:
    """Format a transfer's event as one line. Docker 29 and later send no progress bar."""
    words = [event.get("id"), event.get("status")]
    if total := (event.get("progressDetail") or {}).get("total"):
        words.append(f"{bytes_moved(event) / 1e6:.1f} of {total / 1e6:.1f} MB")
    return " ".join(filter(None, words))
