"""One build on BuildKit, through `docker buildx` and the engine's own builder."""

import os
import re
import signal
import subprocess
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeAlias

from imagebuild.engine import context
from imagebuild.engine.connection import FAULTS, Client
from imagebuild.engine.interface import Build, BuildFailure
from imagebuild.errors import EngineError, UsageError
from imagebuild.events import Output
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.text import dockerfile

Process: TypeAlias = "subprocess.Popen[bytes]"

_IMAGE_ID = re.compile(r"(?m)(?<=^FROM )sha256:[0-9a-f]{64}")
_TIMESTAMP = re.compile(r"#\d+ \d+\.\d+ ")
_STATUS = re.compile(r"exit code: (\d+)")


def build(
    client: Client, builder: str, job: Build, network: str | None, output: Output
) -> BuildFailure | None:
    """Build each named stage with buildx. Return the first failure, or None."""
    run = uuid.uuid4().hex
    image_ids = {*_IMAGE_ID.findall(job.dockerfile), *job.images.values()}
    with _temporary_names(client, image_ids, run) as names:
        text = _IMAGE_ID.sub(lambda found: names[found[0]], job.dockerfile)
        # Keys decide what is reused. An argument that is unique to this run hides the cache of
        # other runs, and still lets this run's outputs share one compile.
        text = dockerfile.with_first_instruction(text, f"ARG IMAGEBUILD_RUN={run}")
        options = ["--builder", builder, "--progress=plain", f"--network={_network_mode(network)}"]
        options += (f"--build-arg={name}={names[image]}" for name, image in job.images.items())
        options += (f"--secret=id={name},env={name}" for name in job.secrets)
        for stage, name in job.names.items():
            target = [f"--target={stage}"] if stage else []
            command = [*options, *target, f"--tag={name}", "-"]
            chunks = context.chunks(client, job, text)
            if failure := _run_buildx(client, command, chunks, job, output):
                return failure
    return None


def require_support(network: str | None, reason: str | None = None) -> None:
    """Raise an error unless buildx can build here. `reason` says why a step needs it."""
    _network_mode(network)
    try:
        subprocess.run(["docker", "buildx", "version"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        subject = f"{reason}, and so" if reason else "this step"
        remedy = "Install the docker command and its buildx plugin."
        raise EngineError(
            f"{subject} needs BuildKit, but there is no buildx", remedy=remedy
        ) from None


def engines_builder() -> str:
    """Return the name of the builder that sees the engine's images: that of the Docker context."""
    require_support(None)
    shown = subprocess.run(["docker", "context", "show"], capture_output=True, text=True)
    return shown.stdout.strip() or "default"


def _network_mode(network: str | None) -> str:
    if network in (None, "", "default", "bridge"):
        return "default"
    if network in ("host", "none"):
        return network
    raise UsageError(
        f"BuildKit cannot build on the network '{network}': it knows only default, host and none",
        remedy="Use --network host, or --builder sdk for a recipe that does not need BuildKit.",
    )


@contextmanager
def _temporary_names(client: Client, images: set[str], run: str) -> Iterator[Mapping[str, str]]:
    """Give each image id a temporary name, since BuildKit would look for an id on Docker Hub."""
    repository = f"{LOCAL_REGISTRY}/image.from"
    tags = {image: f"{run}-{number}" for number, image in enumerate(images)}
    try:
        with client.doing("name an image"):
            for image, tag in tags.items():
                client.tag(image, repository, tag)
        yield {image: f"{repository}:{tag}" for image, tag in tags.items()}
    finally:
        for tag in tags.values():
            with suppress(*FAULTS):
                client.remove_image(f"{repository}:{tag}", noprune=True)


def _run_buildx(
    client: Client, options: list[str], chunks: Iterator[bytes], job: Build, output: Output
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
        ThreadPoolExecutor(1) as pool,
    ):
        sending = pool.submit(_send_context, process, chunks)
        with client.stoppable(partial(_signal, process, signal.SIGINT)), _killed_on_error(process):
            last_error = _follow(process, job, output)
        sending.result()
    if process.returncode == 0:
        return None
    status = _STATUS.search(last_error)
    return BuildFailure(last_error, int(status[1]) if status else None)


def _send_context(process: Process, chunks: Iterator[bytes]) -> None:
    assert process.stdin is not None
    # On an error, kill buildx before the pipe closes, or it would build from half a context.
    with suppress(BrokenPipeError), process.stdin, _killed_on_error(process):
        process.stdin.writelines(chunks)


def _follow(process: Process, job: Build, output: Output) -> str:
    """Pass on buildx's output with secrets masked, and return its last error message."""
    assert process.stdout is not None
    secrets = [
        line for name in job.secrets for line in os.environ[name].splitlines() if line.strip()
    ]
    last_error = "buildx failed"
    is_summary = False
    for raw in process.stdout:
        line = raw.decode(errors="replace")
        for secret in secrets:
            line = line.replace(secret, "***")
        if line.startswith(("ERROR: ", "error: ")):
            last_error = line.partition(" ")[2].strip()
        if line.startswith("------"):  # The summary only repeats the step's last lines.
            is_summary = True
        if not is_summary:
            output(_TIMESTAMP.sub("", line, 1))
    return last_error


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
