"""A summary of a recipe's result: rows for the terminal, and Markdown for a CI job's page."""

from collections import Counter
from collections.abc import Iterable, Iterator

from imagebuild.report.difference import download, shortened
from imagebuild.report.markdown import cell, code, row
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.text.excerpt import printable
from imagebuild.text.units import duration

_PAST_TENSE = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def facts(result: RecipeResult) -> list[tuple[str, str]]:
    """Return the summary as rows of a label and a text. Rows with no text are left out."""
    rows = []
    for change in result.moved:
        before = shortened(change.before) or "(none)"
        after = shortened(change.after) or "(none)"
        rows.append(("moved", f"{change.name}: {change.subject}: {before} -> {after}"))

    blocked = [step.name for step in result.steps if step.action == "blocked"]
    rows.append(("steps", _counted(step.action for step in result.steps)))
    rows.append(("blocked", ", ".join(blocked)))
    rows.append(("checks", _counted(check.result for check in result.checks)))
    for check in result.checks:
        if check.result == "skip":
            rows.append(("skipped", f"{check.title} ({check.tier}): {check.detail}"))
    rows += [("note", note) for note in result.notes]
    rows.append(("image", result.image or ""))
    rows.append(("digest", result.digest or ""))
    rows.append(("output", result.output or ""))

    if result.newer_commit:
        rows.append(("note", f"no tag moved: the newer commit {result.newer_commit} is released"))
    if result.immutable_tag:
        for tag in (*result.tags, result.immutable_tag):
            was = result.previous.get(tag)
            has_moved = was and was != result.digest
            rows.append(("tag", f"{tag} (was {was})" if has_moved else tag))
        rows.append(("baseline", result.baseline or ""))
        if result.pull_bytes is not None:
            rows.append(("pull", download(result.pull_bytes, "the previous release")))
        rows.append(("withdrew", result.withdrew or ""))
        rows += [("note", f"released with --allow-skip {tier}") for tier in result.allowed_skips]
        if not result.published:
            rows.append(("note", "the image was already published, so no tag moved"))
    return [(label, text) for label, text in rows if text]


def markdown(result: RecipeResult) -> Iterator[str]:
    """Yield the summary as lines of Markdown, with a table of the steps and checks."""
    yield f"### {code(result.name)}: {result.status}\n"
    if result.error:
        for problem in result.error.problems:
            yield f"- **error** {code(str(problem))}"
    for label, text in facts(result):
        yield f"- {label} {code(text)}"
    if result.steps or result.checks:
        yield "\n| Step or check | Result | Time | |\n|---|---|---|---|"
    for step in result.steps:
        yield _table_row(step.name, step.action, step.seconds, step.reason)
    for check in result.checks:
        yield _table_row(f"{check.title} ({check.tier})", check.result, check.seconds, check.detail)
    yield ""


def _table_row(name: str, outcome: str, seconds: float, detail: str) -> str:
    if outcome in ("fail", "failed"):
        outcome = f"**{outcome}**"
    time = duration(seconds) if seconds else ""
    first_line = printable(detail.partition("\n")[0])
    return row(cell(name), outcome, time, cell(first_line))


def _counted(outcomes: Iterable[str]) -> str:
    """Count the outcomes, as in "3 passed, 1 skipped"."""
    counts = Counter(_PAST_TENSE.get(outcome, outcome) for outcome in outcomes)
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
