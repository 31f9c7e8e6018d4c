"""A run's command line and environment, without secrets."""

import re
import shlex
from collections.abc import Mapping, Sequence

from imagebuild import __version__
from imagebuild.text.secrets import without_secrets

# A secret can have any name, so only what is known to matter is kept.
_RELEVANT = re.compile(
    r"(NCCL|RCCL|HSA|HIP|ROCR|ROCM|UCX|OMPI|IMAGEBUILD)_.*|DOCKER_(HOST|CONTEXT)|CI|PATH"
    r"|SLURM_(PARTITION|MPI_TYPE|JOB_ID)|GITHUB_(SHA|REF|RUN_ID|JOB)|RUNNER_NAME"
)
_SECRET = "token|secret|pass|key|auth|credential|user"


def render(arguments: Sequence[str], environ: Mapping[str, str]) -> str:
    words = (re.sub(rf"((?:{_SECRET})\w*=).*", r"\1...", w, flags=re.I) for w in arguments)
    lines = [f"# imagebuild {__version__}", f"# {shlex.join(['imagebuild', *words])}"]
    lines += (
        f"{name}={text}"
        for name, text in sorted(environ.items())
        if _RELEVANT.fullmatch(name) and not re.search(_SECRET, name.lower())
    )
    return without_secrets("\n".join(lines)) + "\n"
