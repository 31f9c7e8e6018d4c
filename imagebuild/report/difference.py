"""The difference between two stacks, as text and as Markdown."""

import re
from collections.abc import Iterator

from imagebuild.report.markdown import cell, code, row
from imagebuild.results.recipes import Diff
from imagebuild.text.table import table
from imagebuild.text.units import size_text


def lines(difference: Diff) -> Iterator[str]:
    """Yield the changed values, the steps that are rebuilt or reused, and the warnings."""
    rows = []
    for change in difference.changes:
        values = " -> ".join(shortened(value) or "(none)" for value in (change.a, change.b))
        kind = {"downgrade": " (downgrade)", "upgrade": " (upgrade)"}.get(change.kind, "")
        rows.append((change.subject, change.field, values + kind))
    yield from table(rows, "  ")
    if not (rows or difference.rebuilds or difference.pull_bytes):
        yield "  no difference"
        return
    yield from table((("rebuilds", each.name, each.reason) for each in difference.rebuilds), "  ")
    if difference.reused:
        yield f"  reuses    {', '.join(difference.reused)}"
    if difference.pull_bytes is not None:
        yield f"  pull      {download(difference.pull_bytes, difference.a)}"
    yield from (f"  warning   {warning}" for warning in difference.warnings)


def markdown(difference: Diff) -> Iterator[str]:
    """Yield the difference as lines of Markdown, for a pull request."""
    yield f"### {code(difference.a)} → {code(difference.b)}"
    yield ""
    if not (difference.changes or difference.rebuilds or difference.pull_bytes):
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
    if difference.pull_bytes is not None:
        yield f"\nTo pull: {download(difference.pull_bytes, code(difference.a))}."


def download(size: int, has: str) -> str:
    """Say how much a node must download, if it has the image that `has` describes."""
    amount = size_text(size) if size >= 1024 else f"{size} bytes"
    return f"{amount} for a node that has {has}"


def shortened(value: str | None) -> str:
    """Cut each digest and commit id in `value` to its first 12 digits."""
    return re.sub(r"(?:sha256:)?\b([0-9a-f]{12})[0-9a-f]{28,52}\b", r"\1", value or "")
