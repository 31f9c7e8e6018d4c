"""Ending a command that worked on recipes: its evidence, and its answer as JSON or as text."""

from collections.abc import Iterator, Sequence

from imagebuild.cli import github, output
from imagebuild.cli.loading import Loaded
from imagebuild.errors import Problem, expected, joined
from imagebuild.host.interface import Host
from imagebuild.pins import locks
from imagebuild.report import documents, evidence, summary
from imagebuild.results.recipe_result import RecipeResult


def reply(as_json: bool, loaded: Loaded, results: Sequence[RecipeResult], host: Host) -> None:
    results = _with_unloaded(loaded, results)
    try:
        github.set_outputs(results)
        github.summarise(line for result in results for line in summary.markdown(result))
        for result in results:
            if result.pins is not None:
                locks.keep(result.pins, host.log_folder(result.name))
        folder = evidence.write(results, host)
    except OSError as error:  # it must not hide the outcome, least of all that tags have moved
        output.warn([Problem(f"cannot keep the evidence: {expected(error)}")])
        folder = None
    text = [line for result in results for line in _summary(result)]
    text += [f"evidence: {folder}"] * bool(text and folder)
    document = documents.run(results) | {"evidence": folder}
    output.reply(as_json, document, text, joined(result.error for result in results))


def reply_with_plans(as_json: bool, loaded: Loaded, results: Sequence[RecipeResult]) -> None:
    results = _with_unloaded(loaded, results)
    text = (line for result in results for line in _planned(result))
    output.reply(as_json, documents.run(results), text, joined(result.error for result in results))


def _with_unloaded(loaded: Loaded, results: Sequence[RecipeResult]) -> list[RecipeResult]:
    return [*(RecipeResult(name, error=error) for name, error in loaded.errors.items()), *results]


def _planned(result: RecipeResult) -> Iterator[str]:
    if result.steps:
        count = sum(step.action == "build" for step in result.steps)
        yield f"{result.name}: {count} of {len(result.steps)} steps to build"
        yield from output.table(
            ((s.action, s.name, s.key[:12], s.reason) for s in result.steps), "  "
        )


def _summary(result: RecipeResult) -> Iterator[str]:
    if not (result.steps or result.image):
        return
    yield f"{result.name}: {'failed' if result.error else 'ok'}"
    yield from output.table(summary.facts(result), "  ")
