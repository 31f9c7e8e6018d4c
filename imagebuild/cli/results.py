"""Print the outcome of `plan`, `build`, `verify` and `promote`, as JSON or as text."""

from imagebuild.cli import github, output
from imagebuild.commands.outcome import Outcome
from imagebuild.errors import Problem, expected
from imagebuild.report import documents, summary


def print_results(as_json: bool, outcome: Outcome, **more_keys: object) -> None:
    """Print a summary of each recipe, and pass the results on to GitHub Actions."""
    results = outcome.results
    try:
        github.set_outputs(results)
        github.summarise(line for result in results for line in summary.markdown(result))
    except OSError as error:
        # Only warn: the user must still learn the outcome, above all if tags have moved.
        output.warn([Problem(f"cannot write the GitHub outputs or summary: {expected(error)}")])
    text = []
    for result in results:
        if result.steps or result.image:
            text.append(f"{result.name}: {'failed' if result.error else 'ok'}")
            text += output.table(summary.facts(result), "  ")
    if text and outcome.evidence:
        text.append(f"evidence: {outcome.evidence}")
    document = documents.run(results) | {"evidence": outcome.evidence} | more_keys
    output.reply(as_json, document, text, outcome.error)


def print_plans(as_json: bool, outcome: Outcome) -> None:
    """Print each recipe's steps, with what a build would do with each."""
    text = []
    for result in outcome.results:
        if result.steps:
            count = sum(step.action == "build" for step in result.steps)
            text.append(f"{result.name}: {count} of {len(result.steps)} steps to build")
            rows = [(step.action, step.name, step.key[:12], step.reason) for step in result.steps]
            text += output.table(rows, "  ")
    output.reply(as_json, documents.run(outcome.results), text, outcome.error)
