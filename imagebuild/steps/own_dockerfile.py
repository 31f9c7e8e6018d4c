"""A user's Dockerfile, built on the stack as its last step."""

import re
from collections.abc import Iterable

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


def volume_at_risk(
    text: str, volumes: Iterable[str], workdir: str, environment: Iterable[str] = ()
) -> str | None:
    """Return a VOLUME of the base that a RUN may write to. The classic builder drops such data."""
    instructions = list(dockerfile.instructions(text))
    if not any(each.keyword == "RUN" for each in instructions):
        return None
    arguments = [" ".join(each.words) for each in instructions if each.keyword != "VOLUME"]
    mentioned = "\n".join([workdir, *environment, *arguments])
    for volume in volumes:
        path = volume.rstrip("/")
        if path != "/tmp" and re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w.-])", mentioned):
            return volume
    return None


def _needs_buildkit(text: str) -> bool:
    for instruction in dockerfile.instructions(text):
        if instruction.keyword in ("ADD", "COPY", "RUN"):
            flags = {flag.partition("=")[0] for flag in instruction.flags}
            if instruction.has_heredoc or not flags.issubset(_CLASSIC_FLAGS):
                return True
    return _SYNTAX_DIRECTIVE.match(text) is not None
