"""Checking the image of a user's Dockerfile, whose commands no guard can be put around."""

from imagebuild.engine.engine import Engine
from imagebuild.engine.types import BuildFailure
from imagebuild.events import Output
from imagebuild.recipe.stack import Stack
from imagebuild.steps import rocm_packages


def harm_to_rocm_packages(
    stack: Stack, before: str, after: str, engine: Engine, output: Output
) -> BuildFailure | None:
    """Return a failure if the image `after` has replaced ROCm packages of `before` unasked."""
    listed: list[str] = []
    if engine.run(before, rocm_packages.listing(stack), listed.append).status != 0:
        return BuildFailure("cannot list the ROCm packages of the stack", None)
    if (
        listed
        and engine.run(after, rocm_packages.comparison(stack, "".join(listed)), output).status != 0
    ):
        return BuildFailure("the recipe's Dockerfile does not keep the base's ROCm packages", None)
    return None
