"""A difference between two stacks, for a pull request and for a program."""

import re
from collections.abc import Iterator
from dataclasses import asdict

from imagebuild.report.markdown import cell, code, row
from imagebuild.update.differences import Difference


def document(difference: Difference) -> dict[str, object]:
    return {
        "a": difference.a,
        "b": difference.b,
        "changes": [asdict(change) for change in difference.changes],
        "rebuilds": [{"name": name, "reason": why} for name, why in difference.rebuilds.items()],
        "reused": difference.reused,
        "warnings": difference.warnings,
    }


def markdown(difference: Difference) -> Iterator[str]:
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
    yield from (f"**Warning:** {code(warning)}\n" for warning in difference.warnings)
    yield "Rebuilds:\n" if difference.rebuilds else "Nothing is rebuilt."
    yield from (f"- {code(name)}: {code(why)}" for name, why in difference.rebuilds.items())
    if difference.reused:
        yield f"\nReused: {', '.join(map(code, difference.reused))}."


def shortened(value: str | None) -> str:
    return re.sub(r"(?:sha256:)?\b([0-9a-f]{12})[0-9a-f]{28,52}\b", r"\1", value or "")
