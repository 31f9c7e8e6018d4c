"""How many layers a stack's images will have. An engine finds that out only as it adds one."""

from collections.abc import Iterable

from imagebuild.errors import RecipeError
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.recipe.stack import Base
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
        for stage in dockerfile.stages(step.fragment):
            parent = FINAL if step.own and STACK_ARGUMENT in stage.parent else stage.parent
            by_stage[stage.name] = by_stage.get(parent, 0) + stage.layers
            by_step[step.name] = max(by_step[step.name], by_stage[stage.name])
    return by_step


def require_room(base: Base, layers: int, step: str, added: int) -> None:
    if layers + added > MAX_LAYERS:
        raise RecipeError(
            f"the base has {layers} layers, and step {step} needs {added} more, "
            f"but an image may have at most {MAX_LAYERS}",
            where=base.origin,
            remedy="Use a base with fewer layers. `docker export` and `docker import` flatten one.",
        )
