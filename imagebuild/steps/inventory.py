"""The inventory of an image, taken before the first of the recipe's own scripts runs on it.

The image check compares it with the finished image. So it learns what install scripts, finish
scripts and the recipe's Dockerfile have added, whichever builder ran them.
"""

from collections.abc import Sequence
from dataclasses import replace

from imagebuild import resources
from imagebuild.recipe import layout
from imagebuild.recipe.stack import Stack
from imagebuild.steps.operations import AddFiles, AddLayer, Run
from imagebuild.steps.step import Step

SCRIPT = "_inventory.sh"
_BEFORE = {"scripts/_in-place.sh", "scripts/_finish.sh"}


def is_taken(stack: Stack) -> bool:
    """Tell whether the recipe has a script that may write anywhere in the image."""
    components = stack.components.values()
    return bool(stack.dockerfile) or any(each.install or each.spec.finish for each in components)


def added_to(steps: Sequence[Step], stack: Stack) -> list[Step]:
    """Return the image's steps, with the inventory taken in the first that runs such a script."""
    changed = list(steps)
    if not is_taken(stack):
        return changed
    index, position, scripts = next(
        (index, position, operation)
        for index, step in enumerate(steps)
        for position, operation in enumerate(step.operations)
        if isinstance(operation, AddFiles) and _BEFORE & operation.files.keys()
    )
    operations = list(steps[index].operations)
    # A prefix is checked whole, and the times of its files differ from one builder to the next.
    before = [*(each for step in steps[:index] for each in step.operations), *operations[:position]]
    layers = [each.step for each in before if isinstance(each, AddLayer)]
    prefixes = [layout.built_prefixes(stack)[name] for name in layers]
    operations[position : position + 1] = [
        replace(scripts, files={f"scripts/{SCRIPT}": resources.script(SCRIPT), **scripts.files}),
        Run(("bash", f"{scripts.folder}/{SCRIPT}", "--save", *prefixes)),
    ]
    changed[index] = replace(steps[index], operations=tuple(operations))
    return changed
