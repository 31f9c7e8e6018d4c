"""The difference between two stacks, as JSON and as Markdown."""

import re
from collections.abc import Iterator

from imagebuild.report.markdown import cell, code, row
from imagebuild.update.differences import Change, Difference


def document(difference: Difference) -> dict[str, object]:
    """Return the difference as a JSON document."""
    return {
        "a": difference.a,
        "b": difference.b,
        "changes": [_change(change) for change in difference.changes],
        "rebuilds": [{"name": name, "reason": why} for name, why in difference.rebuilds.items()],
        "reused": difference.reused,
        "warnings": difference.warnings,
    }


def markdown(difference: Difference) -> Iterator[str]:
    """Yield the difference as lines of Markdown, for a pull request."""
    yield f"### {code(difference.a)} → {code(difference.b)}"
    yield ""
    if not (difference.changes or difference.rebuilds):
        yield "No difference."
        return
    if difference.changes:
        yield "| | | Before | After | |\n|---|---|---|---|---|"
        for change in difference.changes:
            kind = "**downgrade**" if change.kind == "downgrade" else change.kind
            texts = (change.subject, change.field, shortened(change.a), shortened(change.b))
            yield row(*map(cell, texts), kind)
        yield ""
    for warning in difference.warnings:
        yield f"**Warning:** {code(warning)}\n"
    yield "Rebuilds:\n" if difference.rebuilds else "Nothing is rebuilt."
    for name, why in difference.rebuilds.items():
        yield f"- {code(name)}: {code(why)}"
    if difference.reused:
        yield f"\nReused: {', '.join(map(code, difference.reused))}."


def shortened(value: str | None) -> str:
    """Cut each digest and commit id in `value` to its first 12 digits."""
    return re.sub(r"(?:sha256:)?\b([0-9a-f]{12})[0-9a-f]{28,52}\b", r"\1", value or "")


def _change(change: Change) -> dict[str, object]:
    return {
        "subject": change.subject,
        "field": change.field,
        "a": change.a,
        "b": change.b,
        "kind": change.kind,
    }
