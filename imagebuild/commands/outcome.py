"""What `plan`, `build`, `verify` and `promote` return, and the evidence that they leave."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.commands.loading import Loaded
from imagebuild.errors import ImagebuildError, Problem, expected, joined
from imagebuild.events import Emit, Warned
from imagebuild.host.interface import Host
from imagebuild.pins import locks
from imagebuild.report import evidence
from imagebuild.results.recipe_result import RecipeResult


@dataclass(frozen=True)
class Outcome:
    """A result for each recipe, including those that did not load."""

    results: Sequence[RecipeResult]
    evidence: Path | None = None

    @property
    def error(self) -> ImagebuildError | None:
        return joined(result.error for result in self.results)


def without_evidence(loaded: Loaded, results: Sequence[RecipeResult]) -> Outcome:
    """Return the results, after one for each recipe that did not load."""
    unloaded = [RecipeResult(name, error=error) for name, error in loaded.errors.items()]
    return Outcome([*unloaded, *results])


def with_evidence(
    emit: Emit, loaded: Loaded, results: Sequence[RecipeResult], host: Host
) -> Outcome:
    """Write the run's evidence, and return the results with its folder."""
    results = without_evidence(loaded, results).results
    try:
        for result in results:
            if result.pins is not None:
                locks.keep(result.pins, host.log_folder(result.name))
        return Outcome(results, evidence.write(results, host))
    except OSError as error:
        # Only warn: the user must still learn the outcome, above all if tags have moved.
        emit(Warned(Problem(f"cannot keep the evidence: {expected(error)}")))
        return Outcome(results)
