"""The difference between two stacks, as text and as Markdown."""

import re
from collections.abc import Iterator

from imagebuild.report.markdown import cell, code, row
from imagebuild.results.recipes import Diff
from imagebuild.text.table import table


def lines(difference: Diff) -> Iterator[str]:
    """Yield the changed values, the steps that are rebuilt or reused, and the warnings."""
    rows = []
    for change in difference.changes:
        values = " -> ".join(shortened(value) or "(none)" for value in (change.a, change.b))
        kind = {"downgrade": " (downgrade)", "upgrade": " (upgrade)"}.get(change.kind, "")
        rows.append((change.subject, change.field, values + kind))
    yield from table(rows, "  ")
    if not (rows or difference.rebuilds):
        yield "  no difference"
        return
    yield from table((("rebuilds", each.name, each.reason) for each in difference.rebuilds), "  ")
    if difference.reused:
        yield f"  reuses    {', '.join(difference.reused)}"
    yield from (f"  warning   {warning}" for warning in difference.warnings)


def markdown(difference: Diff) -> Iterator[str]:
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
    for each in difference.rebuilds:
        yield f"- {code(each.name)}: {code(each.reason)}"
    if difference.reused:
        yield f"\nReused: {', '.join(map(code, difference.reused))}."


def shortened(value: str | None) -> str:
    """Cut each digest and commit id in `value` to its first 12 digits."""
    return re.sub(r"(?:sha256:)?\b([0-9a-f]{12})[0-9a-f]{28,52}\b", r"\1", value or "")
