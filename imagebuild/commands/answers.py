"""The answer of the commands that give a result for each recipe, and their evidence."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from imagebuild.commands.command import Answer
from imagebuild.errors import Problem, expected, joined
from imagebuild.events import Warned
from imagebuild.pipeline.loading import Loaded
from imagebuild.report import evidence, summary
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.services import Services
from imagebuild.text.table import table


def of_recipes(loaded: Loaded, results: Sequence[RecipeResult]) -> Answer[RecipeResult]:
    """Return an answer with the results, after one for each recipe that did not load."""
    results = _with_unloaded(loaded, results)
    error = joined(each.error.as_error() for each in results if each.error)
    name = loaded.unchanged[0] if loaded.unchanged else ""
    unchanged = RecipeResult(name, notes=["the recipe has not changed, so nothing was done"])
    return Answer(next(iter(results), unchanged), error=error, document={"recipes": results})


def with_evidence(
    loaded: Loaded, results: Sequence[RecipeResult], services: Services, **more_keys: object
) -> Answer[RecipeResult]:
    """Write the run's evidence, and return an answer with a summary of each recipe."""
    answer = of_recipes(loaded, results)
    results = _with_unloaded(loaded, results)
    folder = None
    try:
        folder = str(evidence.write(results, services.host))
    except OSError as error:
        # Only warn: the user must still learn the outcome, above all if tags have moved.
        services.emit(Warned(Problem(f"cannot keep the evidence: {expected(error)}")))
    text = []
    for result in results:
        if result.steps or result.image:
            text += [f"{result.name}: {result.status}", *table(summary.facts(result), "  ")]
    if text and folder:
        text.append(f"evidence: {folder}")
    return replace(
        answer,
        text=text,
        document={"recipes": results, "evidence": folder, **more_keys},
        summary=(line for result in results for line in summary.markdown(result)),
        outputs=_outputs(results),
    )


def _with_unloaded(loaded: Loaded, results: Sequence[RecipeResult]) -> list[RecipeResult]:
    errors = loaded.errors.items()
    return [*(RecipeResult(name, "failed", error=each.failure) for name, each in errors), *results]


def _outputs(results: Sequence[RecipeResult]) -> dict[str, str]:
    """`images` lists the uploaded images, and `unverified` those with a check still to pass."""
    uploaded = [result for result in results if result.repository and not result.error]
    unverified = [r for r in uploaded if any(check.result != "pass" for check in r.checks)]
    outputs = {"images": _as_matrix(uploaded), "unverified": _as_matrix(unverified)}
    if len(results) == len(uploaded) == 1:
        [only] = uploaded
        outputs |= {"digest": f"{only.digest}", "image": f"{only.repository}@{only.digest}"}
    return outputs | {"published": json.dumps(any(result.published for result in results))}


def _as_matrix(results: Iterable[RecipeResult]) -> str:
    return json.dumps([{"recipe": result.name, "digest": result.digest} for result in results])
