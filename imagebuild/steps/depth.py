"""Counting layers before a build. The engine reports too many only when it reaches the limit."""

from collections.abc import Iterable, Iterator

from imagebuild.errors import RecipeError
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.recipe.stack import Base
from imagebuild.steps.operations import AddsLayer, From
from imagebuild.steps.step import Step
from imagebuild.text import dockerfile

MAX_LAYERS = 125
"""The limit of Docker's classic image store, which any node that pulls the image may have."""


def layers_added(steps: Iterable[Step]) -> dict[str, int]:
    """Count, for each step, the layers that its deepest stage has above the base."""
    by_stage = {"scratch": 0}
    by_step = {}
    for step in steps:
        by_step[step.name] = 0
        for parent, stage, layers in _stages(step):
            by_stage[stage] = by_stage.get(parent, 0) + layers
            by_step[step.name] = max(by_step[step.name], by_stage[stage])
    return by_step


def require_room(base: Base, layers: int, step: str, added: int) -> None:
    """Raise RecipeError if a base of `layers` layers has no room for those that a step adds."""
    if layers + added > MAX_LAYERS:
        raise RecipeError(
            f"the base has {layers} layers, and step {step} needs {added} more, "
            f"but an image may have at most {MAX_LAYERS}",
            where=base.origin,
            remedy="Use a base with fewer layers. `docker export` and `docker import` flatten one.",
        )


def _stages(step: Step) -> Iterator[tuple[str, str, int]]:
    """Yield the parent, the name and the number of layers of each of a step's stages."""
    if step.own:
        for stage in dockerfile.stages(step.own.text):
            parent = FINAL if STACK_ARGUMENT in stage.parent else stage.parent
            yield parent, stage.name, stage.layers
        return
    starts: list[From] = []
    layers: list[int] = []
    for operation in step.operations:
        if isinstance(operation, From):
            starts.append(operation)
            layers.append(0)
        elif isinstance(operation, AddsLayer) and layers:
            layers[-1] += 1
    for start, count in zip(starts, layers, strict=True):
        yield start.parent, start.stage, count
