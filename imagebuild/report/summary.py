"""A recipe's result in brief: for the terminal, and in Markdown for a CI job's page."""

from collections.abc import Iterator, Sequence

from imagebuild.report.difference import shortened
from imagebuild.report.markdown import cell, code, row
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.text.excerpt import printable
from imagebuild.text.units import duration


def facts(result: RecipeResult) -> list[tuple[str, str]]:
    rows = []
    for move in result.moved:
        pins = " -> ".join(shortened(pin) or "(none)" for pin in (move.before, move.after))
        rows.append(("moved", f"{move.name}: {move.subject}: {pins}"))
    skipped = (check for check in result.checks if check.result == "skip")
    rows += [
        ("steps", _counted([step.action for step in result.steps])),
        ("blocked", ", ".join(step.name for step in result.steps if step.action == "blocked")),
        ("checks", _counted([check.result for check in result.checks])),
        *(("skipped", f"{check.title} ({check.tier}): {check.detail}") for check in skipped),
        *(("note", note) for note in result.notes),
        ("image", result.image or ""),
        ("digest", result.digest or ""),
    ]
    if release := result.release:
        rows += [("tag", tag) for tag in (*release.tags, release.immutable_tag)]
        rows += [("note", f"released with --allow-skip {tier}") for tier in release.allowed_skips]
        rows += [("note", "it was published already, and no tag moved")] * (not release.changed)
    return [(name, text) for name, text in rows if text]


def markdown(result: RecipeResult) -> Iterator[str]:
    yield f"### {code(result.name)}: {'failed' if result.error else 'ok'}\n"
    for problem in result.error.problems if result.error else ():
        yield f"- **error** {code(str(problem))}"
    yield from (f"- {name} {code(text)}" for name, text in facts(result))
    tasks = [
        *((s.name, s.action, s.seconds, s.reason) for s in result.steps),
        *((f"{c.title} ({c.tier})", c.result, c.seconds, c.detail) for c in result.checks),
    ]
    if tasks:
        yield "\n| Step or check | Result | Time | |\n|---|---|---|---|"
    for name, word, seconds, detail in tasks:
        shown = f"**{word}**" if word.startswith("fail") else word
        gist = printable(detail.partition("\n")[0])
        yield row(cell(name), shown, duration(seconds) if seconds else "", cell(gist))
    yield ""


def _counted(words: Sequence[str]) -> str:
    past = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    return ", ".join(f"{words.count(word)} {past.get(word, word)}" for word in dict.fromkeys(words))
