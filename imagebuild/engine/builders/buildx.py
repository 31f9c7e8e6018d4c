"""One build on BuildKit, through `docker buildx` and the engine's own builder."""

import os
import re
import signal
import subprocess
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeAlias

from imagebuild.engine import buildkit_notes
from imagebuild.engine.builders import context, temporary_names
from imagebuild.engine.builders.buildkit import network_mode
from imagebuild.engine.connection import Client
from imagebuild.engine.types import Build, BuildFailure
from imagebuild.errors import EngineError, Interrupted
from imagebuild.events import Output
from imagebuild.host import programs
from imagebuild.text import dockerfile
from imagebuild.text.secrets import starred

Process: TypeAlias = "subprocess.Popen[bytes]"

_TIMESTAMP = re.compile(r"#\d+ \d+\.\d+ ")
_STATUS = re.compile(r"exit code: (\d+)")


def build(client: Client, job: Build, network: str | None, output: Output) -> BuildFailure | None:
    """Build each named stage with buildx. Return the first failure, or None."""
    builder = _engines_builder()
    with temporary_names.in_place_of_ids(client, job) as named:
        # Keys decide what is reused. An argument that is unique to this run hides the cache of
        # other runs, and still lets this run's outputs share one compile.
        run_id = uuid.uuid4().hex
        text = dockerfile.with_first_instruction(named.dockerfile, f"ARG IMAGEBUILD_RUN={run_id}")
        options = ["--builder", builder, "--progress=plain", f"--network={network_mode(network)}"]
        options += (f"--build-arg={name}={image}" for name, image in named.images.items())
        options += (f"--secret=id={name},env={name}" for name in job.secrets)
        for stage, name in job.names.items():
            target = [f"--target={stage}"] if stage else []
            command = [*options, *target, f"--tag={name}", "-"]
            chunks = context.chunks(client, job, text)
            with _noted(client, job, output) as noting_output:
                if failure := _run_buildx(client, command, chunks, job, run_id, noting_output):
                    return failure
    return None


@contextmanager
def _noted(client: Client, job: Build, output: Output) -> Iterator[Output]:
    """Yield an output that also collects buildx's vertexes, and note those afterwards."""
    notes, start = buildkit_notes.Notes(client, job.notes), buildkit_notes.engines_time(client)
    progress = buildkit_notes.PlainProgress()

    def noting_output(line: str) -> None:
        progress.read(line)
        output(line)

    try:
        yield noting_output
    finally:
        with suppress(EngineError, Interrupted):
            notes.add(progress.spans(start, buildkit_notes.engines_time(client)))


def require_installed(reason: str | None) -> None:
    """Raise EngineError if there is no buildx. `reason` says why a step needs it."""
    try:
        subprocess.run(["docker", "buildx", "version"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        subject = f"{reason}, and so" if reason else "this step"
        remedy = "Install the docker command and its buildx plugin."
        raise EngineError(
            f"{subject} needs BuildKit, but there is no buildx", remedy=remedy
        ) from None


def _engines_builder() -> str:
    """Return the name of the builder that sees the engine's images: that of the Docker context."""
    require_installed(None)
    shown = subprocess.run(["docker", "context", "show"], capture_output=True, text=True)
    return shown.stdout.strip() or "default"


def _run_buildx(
    client: Client,
    options: list[str],
    chunks: Iterator[bytes],
    job: Build,
    run_id: str,
    output: Output,
) -> BuildFailure | None:
    # Attestations would turn the image into an index, which a later step could not build on.
    env = os.environ | {"BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
    with (
        subprocess.Popen(
            ["docker", "buildx", "build", *options],
            env=env,
            start_new_session=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process,
        programs.stopped_if_we_die(process.pid, signal.SIGTERM),
        ThreadPoolExecutor(1) as pool,
    ):
        sending = pool.submit(_send_context, process, chunks)
        with client.stoppable(partial(_signal, process, signal.SIGINT)), _killed_on_error(process):
            failure = _follow(process, job, run_id, output)
        sending.result()
    return failure if process.returncode else None


def _send_context(process: Process, chunks: Iterator[bytes]) -> None:
    assert process.stdin is not None
    # On an error, kill buildx before the pipe closes, or it would build from half a context.
    with suppress(BrokenPipeError), process.stdin, _killed_on_error(process):
        process.stdin.writelines(chunks)


def _follow(process: Process, job: Build, run_id: str, output: Output) -> BuildFailure:
    """Pass on buildx's output with secrets masked. Return what to report if the build fails."""
    assert process.stdout is not None
    secrets = [os.environ[name] for name in job.secrets]
    # until-read.sh prints this line, and then waits for the build to be stopped.
    announcement = re.compile(rf"{run_id} ended with status (\d+)\n")
    last_error = "buildx failed"
    is_summary = False
    for raw in process.stdout:
        line = raw.decode(errors="replace")
        if announced := announcement.search(line):
            _signal(process, signal.SIGINT)
            process.stdout.read()
            return BuildFailure(f"The script ended with status {announced[1]}", int(announced[1]))
        line = starred(line, secrets)
        if line.startswith(("ERROR: ", "error: ")):
            last_error = line.partition(" ")[2].strip()
        if line.startswith("------"):  # The summary only repeats the step's last lines.
            is_summary = True
        if not is_summary:
            output(_TIMESTAMP.sub("", line, 1))
    status = _STATUS.search(last_error)
    return BuildFailure(last_error, int(status[1]) if status else None)


@contextmanager
def _killed_on_error(process: Process) -> Iterator[None]:
    try:
        yield
    except BaseException:
        _signal(process, signal.SIGKILL)
        raise


def _signal(process: Process, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)
