"""Turning a caller's arguments into a command's, and a command's outcome into a result."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from imagebuild.api.calling import OnEvent, exception_for
from imagebuild.api.results import Result, from_document
from imagebuild.events import Emit
from imagebuild.report import documents
from imagebuild.results.recipe_result import RecipeResult

if TYPE_CHECKING:
    from imagebuild.commands.outcome import Outcome

StrPath = str | Path
Texts = str | Sequence[str] | None
Paths = StrPath | Sequence[StrPath] | None
Pairs = Texts | Mapping[str, StrPath]
"""Values of the form NAME=VALUE, or a mapping of names to values."""


def only_result(recipe: StrPath, outcome: "Outcome") -> Result:
    """Return the one recipe's result, or raise its error."""
    results = outcome.results
    if not results:  # `changed_since` has left the recipe out.
        name = Path(recipe).name.removesuffix(".yaml").removesuffix(".yml")
        results = [RecipeResult(name, notes=("the recipe has not changed, so nothing was done",))]
    [document] = cast(list[object], documents.run(results)["recipes"])
    result = from_document(Result, document)
    if outcome.error:
        raise exception_for(outcome.error, result)
    return result


def as_emit(on_event: OnEvent | None) -> Emit:
    """Narrow the type: `api_function` has put its own listener in the place of `on_event`."""
    return cast(Emit, on_event)


def as_text(value: StrPath | None) -> str | None:
    return None if value is None else str(value)


def as_texts(value: Texts) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def as_pairs(value: Pairs) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={each}" for name, each in value.items()]
    return as_texts(value)


def as_path(value: StrPath | None) -> Path | None:
    return None if value is None else Path(value)


def as_paths(value: Paths) -> list[Path]:
    if isinstance(value, str | Path):
        return [Path(value)]
    return [Path(each) for each in value or ()]
