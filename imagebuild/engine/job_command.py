"""A job as one command: for a scheduler to take to a node, or for a person to run again."""

import base64
import re
import shlex
from collections.abc import Iterable, Sequence

from imagebuild.host import content
from imagebuild.host.content import Content, LargeFile
from imagebuild.host.job import Job

MAX_FILE_BYTES = content.LARGE
"""The limit on a command's files. Once escaped, they must fit in its 2 MiB of arguments."""
_PIECE = 16 << 10
_NOT_PLAIN = re.compile(rb"[^\t\n -~]|\\")


def fits_a_command(job: Job) -> bool:
    return sum(map(len, job.files.values())) <= MAX_FILE_BYTES


def as_command(job: Job) -> list[str]:
    """Return a command that sets the job's variables, writes its files and runs its script.

    The files are passed as arguments, in pieces, because Linux limits an argument's length.
    """
    writes: list[str] = []
    arguments: list[str] = []
    for name, each in job.files.items():
        whole = content.whole(each)
        pieces = [_escaped(whole[at : at + _PIECE]) for at in range(0, len(whole), _PIECE)]
        writes.append(
            f'printf %b "${{@:1:{len(pieces)}}}" >"$FILES"/{shlex.quote(name)}; shift {len(pieces)}'
        )
        arguments += pieces
    return [*_bash(job, writes), *arguments]


def as_docker_run(job: Job, options: Sequence[str], image: str) -> str:
    """Return shell code that runs the job with the docker command.

    Files that no command could hold are piped in, and a large one is read from where it lies
    if it is unchanged.
    """
    start, end = ["docker", "run", "--rm", *options], ["--entrypoint=", image]
    if fits_a_command(job):
        return shlex.join([*start, *end, *as_command(job)])
    large = [each for each in job.files.values() if isinstance(each, LargeFile)]
    guards = "".join(
        f"printf '%s\\n' {shlex.quote(f'{each.sha256}  {each.path}')} | sha256sum -c --quiet &&\n"
        for each in large
    )
    sends = "".join(f"    {_printing(each)}\n" for each in job.files.values())
    writes = (
        f'head -c {len(each)} >"$FILES"/{shlex.quote(name)}' for name, each in job.files.items()
    )
    command = shlex.join([*start, "--interactive", *end, *_bash(job, writes)])
    return f"{guards}{{\n{sends}}} | {command}"


def _bash(job: Job, writes: Iterable[str]) -> list[str]:
    """Return the job's command. `writes` are the lines that put its files in $FILES."""
    lines = [f"export {name}={shlex.quote(text)}" for name, text in job.env.items()]
    program = "\n".join([*lines, "FILES=$(mktemp -d); export FILES", *writes, job.script.decode()])
    return ["bash", "-euo", "pipefail", "-O", "inherit_errexit", "-c", program, "bash"]


def _printing(each: Content) -> str:
    """Return shell code that prints the content."""
    if isinstance(each, LargeFile):
        return shlex.join(["cat", str(each.path)])
    return f"printf %s '{base64.b64encode(each).decode()}' | base64 -d"


def _escaped(text: bytes) -> str:
    """Escape bytes for printf's %b. Plain text stays readable."""
    return _NOT_PLAIN.sub(lambda found: b"\\x%02x" % ord(found[0]), text).decode()
