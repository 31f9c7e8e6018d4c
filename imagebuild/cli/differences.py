"""A difference between two stacks, as text for a terminal."""

from collections.abc import Iterator

from imagebuild.cli import output
from imagebuild.report.difference import shortened
from imagebuild.update.differences import Difference


def lines(difference: Difference) -> Iterator[str]:
    """Yield the changed values, the steps that are rebuilt or reused, and the warnings."""
    rows = []
    for change in difference.changes:
        values = " -> ".join(shortened(value) or "(none)" for value in (change.a, change.b))
        kind = {"downgrade": " (downgrade)", "upgrade": " (upgrade)"}.get(change.kind, "")
        rows.append((change.subject, change.field, values + kind))
    yield from output.table(rows, "  ")
    if not (rows or difference.rebuilds):
        yield "  no difference"
        return
    rows = [("rebuilds", step, why) for step, why in difference.rebuilds.items()]
    yield from output.table(rows, "  ")
    if difference.reused:
        yield f"  reuses    {', '.join(difference.reused)}"
    yield from (f"  warning   {warning}" for warning in difference.warnings)
