"""A user's Dockerfile, built on the stack as its last step."""

import re
from collections.abc import Collection

from imagebuild.recipe.stack import OwnDockerfile
from imagebuild.steps.operations import Verbatim
from imagebuild.steps.step import Step
from imagebuild.text import dockerfile

STEP = "image.own"

_SYNTAX_DIRECTIVE = re.compile(r"(?i)(?:#.*\n)*#\s*syntax\s*=")
_CLASSIC_FLAGS = ("--chown", "--from")


def step(own: OwnDockerfile) -> Step:
    """Return the step that builds the user's Dockerfile."""
    text = own.text.rstrip() + "\n"
    return Step(STEP, (Verbatim(text),), (STEP,), own=own, needs_buildkit=_needs_buildkit(text))


def may_write_to_volume(text: str, volumes: Collection[str]) -> bool:
    """Tell whether a RUN sees one of the base's `volumes`, or one of the Dockerfile's own.

    The classic builder drops what is written there, and any script may write there.
    """
    has_volume = bool(volumes)
    for instruction in dockerfile.instructions(text):
        if instruction.keyword == "RUN" and has_volume:
            return True
        has_volume = has_volume or instruction.keyword == "VOLUME"
    return False


def _needs_buildkit(text: str) -> bool:
    for instruction in dockerfile.instructions(text):
        if instruction.keyword in ("ADD", "COPY", "RUN"):
            flags = {flag.partition("=")[0] for flag in instruction.flags}
            if instruction.has_heredoc or not flags.issubset(_CLASSIC_FLAGS):
                return True
    return _SYNTAX_DIRECTIVE.match(text) is not None
