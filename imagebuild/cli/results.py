"""What became of each recipe, as JSON and as text."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from imagebuild.cli import output
from imagebuild.cli.loading import Loaded, joined
from imagebuild.model.result import RecipeResult


def reply(
    as_json: bool, loaded: Loaded, results: Sequence[RecipeResult], *, plan: bool = False
) -> None:
    results = [*(RecipeResult(name, error=e) for name, e in loaded.errors.items()), *results]
    text = (line for result in results for line in (_planned if plan else _summary)(result))
    error = joined(result.error for result in results)
    output.reply(as_json, {"recipes": [document(result) for result in results]}, text, error)


def document(result: RecipeResult) -> dict[str, object]:
    return {
        "name": result.name,
        "status": "failed" if result.error else "ok",
        "key": result.key,
        "image": result.image,
        "digest": result.digest,
        "tags": result.tags,
        "steps": [asdict(step) for step in result.steps],
        "checks": [asdict(check) for check in result.checks],
        "allowed_skips": result.allowed_skips,
        "error": result.error and output.describe(result.error),
    }


def _planned(result: RecipeResult) -> Iterator[str]:
    if result.steps:
        count = sum(step.action == "build" for step in result.steps)
        yield f"{result.name}: {count} of {len(result.steps)} steps to build"
        yield from output.table(
            ((s.action, s.name, s.key[:12], s.reason) for s in result.steps), "  "
        )


def _summary(result: RecipeResult) -> Iterator[str]:
    if not (result.steps or result.checks or result.digest):
        return
    rows = [
        ("steps", _counted([step.action for step in result.steps])),
        ("checks", _counted([check.result for check in result.checks])),
        ("blocked", ", ".join(step.name for step in result.steps if step.action == "blocked")),
        ("allowed", ", ".join(f"to skip {tier} checks" for tier in result.allowed_skips)),
        ("image", result.image or ""),
        ("digest", result.digest or ""),
        *(("tag", tag) for tag in result.tags),
    ]
    yield f"{result.name}: {'failed' if result.error else 'ok'}"
    yield from output.table((row for row in rows if row[1]), "  ")


def _counted(words: Sequence[str]) -> str:
    past = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    return ", ".join(f"{words.count(word)} {past.get(word, word)}" for word in dict.fromkeys(words))
