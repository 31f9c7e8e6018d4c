"""A job as one command: for a scheduler to take to a node, or for a person to run again."""

import re
import shlex

from imagebuild.host.job import Job

_PIECE = 16 << 10
_NOT_PLAIN = re.compile(rb"[^\t\n -~]|\\")


def as_command(job: Job) -> list[str]:
    """Return a command that sets the job's variables, writes its files and runs its script.

    The files are passed as arguments, in pieces, because Linux limits an argument's length.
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
    """Escape bytes for printf's %b. Plain text stays readable."""
    return _NOT_PLAIN.sub(lambda found: b"\\x%02x" % ord(found[0]), content).decode()
