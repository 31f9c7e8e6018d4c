"""A job as one command: for a scheduler to take to a node, or for a person to run again."""

import math
import re
import shlex

from jinja2 import TemplateError

from imagebuild.core.quoting import template
from imagebuild.errors import UsageError
from imagebuild.model.catalog import Script
from imagebuild.model.job import Job

MAX_FILE_BYTES = 256 << 10
"""For all the files of one check. Escaped, they must fit the 2 MiB of a command's arguments."""

_PIECE = 16 << 10
_NOT_PLAIN = re.compile(rb"[^\t\n -~]|\\")


def script(launcher: Script, job: Job, image: str) -> str:
    """The launcher's template, filled in. It is bash, and runs on this machine."""
    if sum(map(len, job.files.values())) > MAX_FILE_BYTES:
        raise UsageError(
            f"the files of a fabric check are larger than the limit of {MAX_FILE_BYTES >> 10} KiB",
            remedy="Install the large ones into the image, in the component's `build`.",
        )
    values = {
        "image": image,
        "nodes": job.env.get("OPTION_NODES", "2"),
        "minutes": math.ceil(job.timeout / 60),
        "command": command(job),
    }
    try:
        return template(launcher.text).render(values)
    except TemplateError as error:
        remedy = f"It may use: {', '.join(values)}."
        raise UsageError(
            f"the launcher fails: {error.message}", where=launcher.file, remedy=remedy
        ) from None


def command(job: Job) -> list[str]:
    """Give a command that brings the job's variables and files with it, byte for byte.

    The files travel as its arguments, in pieces, because Linux limits the length of each.
    """
    lines = [f"export {name}={shlex.quote(text)}" for name, text in job.env.items()]
    lines.append("FILES=$(mktemp -d); export FILES")
    arguments: list[str] = []
    for name, content in job.files.items():
        pieces = [_escaped(content[at : at + _PIECE]) for at in range(0, len(content), _PIECE)]
        lines.append(
            f'printf %b "${{@:1:{len(pieces)}}}" >"$FILES"/{shlex.quote(name)}; shift {len(pieces)}'
        )
        arguments += pieces
    program = "\n".join([*lines, job.script.decode()])
    return ["bash", "-euo", "pipefail", "-O", "inherit_errexit", "-c", program, "bash", *arguments]


def _escaped(content: bytes) -> str:
    """Write bytes as printf's %b takes them. Plain text stays readable."""
    return _NOT_PLAIN.sub(lambda found: b"\\x%02x" % ord(found[0]), content).decode()
