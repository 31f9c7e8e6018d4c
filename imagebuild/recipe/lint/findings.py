"""The errors and warnings that linting a recipe produces."""

from collections.abc import Iterable
from dataclasses import dataclass

from imagebuild.errors import Problem, RecipeError
from imagebuild.recipe.document import Origin


@dataclass(frozen=True)
class Finding:
    message: str
    origin: Origin
    remedy: str
    is_error: bool = True

    @property
    def problem(self) -> Problem:
        return Problem(self.message, str(self.origin), self.remedy)


def warnings_or_raise(findings: Iterable[Finding]) -> list[Problem]:
    """Return the warnings among `findings`. Raise RecipeError with the errors, if there are any."""
    found = list(dict.fromkeys(findings))
    if errors := [finding.problem for finding in found if finding.is_error]:
        raise RecipeError.of(errors)
    return [finding.problem for finding in found]
