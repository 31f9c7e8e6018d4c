"""A user's Dockerfile, built on the stack as its last step."""

import re

from imagebuild.errors import RecipeError
from imagebuild.model.stack import OwnDockerfile
from imagebuild.model.step import FINAL, Step

STEP = "image.own"
ARGUMENT = "STACK"

_BUILDKIT = re.compile(
    r"(?im)^#\s*syntax\s*=|^\s*(RUN|COPY|ADD)\s+(--\S+\s+)*--(mount|network|link|chmod|checksum|parents|exclude)\b"
    r"|^\s*(RUN|COPY)\s.*<<-?[\"']?[A-Za-z_]+[\"']?(\s|$)"
)


def step(own: OwnDockerfile) -> Step:
    text = own.text.rstrip() + "\n"
    return Step(
        STEP,
        text,
        {},
        (STEP,),
        {FINAL: FINAL},
        own=own,
        needs_buildkit=bool(_BUILDKIT.search(text)),
    )


def check(text: str, where: object) -> None:
    if not re.search(rf"(?im)^\s*FROM\s+(--\S+\s+)*\$\{{?{ARGUMENT}\b", text):
        remedy = f"Begin it with `ARG {ARGUMENT}` and `FROM ${{{ARGUMENT}}}`."
        raise RecipeError("the Dockerfile does not build on the stack", where=where, remedy=remedy)
