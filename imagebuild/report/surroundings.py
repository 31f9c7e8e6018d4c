"""A run's command line and environment, without secrets."""

import re
import shlex
from collections.abc import Mapping, Sequence

from imagebuild import __version__
from imagebuild.text.secrets import without_secrets

# A secret can have any name, so only variables that are known to matter are listed.
_RELEVANT = re.compile(
    r"(NCCL|RCCL|HSA|HIP|ROCR|ROCM|UCX|OMPI|IMAGEBUILD)_.*|DOCKER_(HOST|CONTEXT)|CI|PATH"
    r"|SLURM_(PARTITION|MPI_TYPE|JOB_ID)|GITHUB_(SHA|REF|RUN_ID|JOB)|RUNNER_NAME"
)
_SECRET = "token|secret|pass|key|auth|credential|user"
_SECRET_ASSIGNMENT = re.compile(rf"((?:{_SECRET})\w*=).*", re.IGNORECASE | re.DOTALL)


def masked(argument: str) -> str:
    """Return a command's argument with `...` in the place of what may be a secret."""
    return _SECRET_ASSIGNMENT.sub(r"\1...", without_secrets(argument))


def render(arguments: Sequence[str], environ: Mapping[str, str]) -> str:
    """Return the text of the evidence folder's environment.txt."""
    words = map(masked, arguments)
    lines = [f"# imagebuild {__version__}", f"# {shlex.join(['imagebuild', *words])}"]
    for name, value in sorted(environ.items()):
        if _RELEVANT.fullmatch(name) and not re.search(_SECRET, name.lower()):
            lines.append(f"{name}={value}")
    return without_secrets("\n".join(lines)) + "\n"
