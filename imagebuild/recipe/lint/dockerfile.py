"""Checking that a recipe's own Dockerfile builds on the stack."""

import re

from imagebuild.errors import RecipeError
from imagebuild.text import dockerfile

STACK_ARGUMENT = "STACK"


def require_built_on_stack(text: str, where: object) -> None:
    """Raise RecipeError unless a stage of the Dockerfile starts `FROM ${STACK}`."""
    parents = (stage.parent for stage in dockerfile.stages(text))
    if not any(re.match(rf"\$\{{?{STACK_ARGUMENT}\b", parent) for parent in parents):
        remedy = f"Begin it with `ARG {STACK_ARGUMENT}` and `FROM ${{{STACK_ARGUMENT}}}`."
        raise RecipeError("the Dockerfile does not build on the stack", where=where, remedy=remedy)
