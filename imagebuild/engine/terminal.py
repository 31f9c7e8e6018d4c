"""A container on the user's own input and output. Only the docker command can attach a terminal."""

import os
import subprocess
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from imagebuild.engine.connection import FAULTS, Client
from imagebuild.engine.container_settings import ContainerSettings
from imagebuild.engine.job_command import as_command
from imagebuild.errors import EngineError
from imagebuild.host.job import Job
from imagebuild.oci.names import CONTAINER_LABEL


def run(
    client: Client, image: str, job: Job, settings: ContainerSettings, volumes: Mapping[str, str]
) -> int:
    """Run the job, with each volume read-only at its folder, and return its exit status."""
    name = f"imagebuild-{uuid.uuid4().hex[:12]}"
    options = [f"--name={name}", f"--label={CONTAINER_LABEL}", "--interactive", "--entrypoint="]
    if sys.stdin.isatty() and sys.stdout.isatty():
        options.append("--tty")
    options += (f"--volume={volume}:{folder}:ro" for volume, folder in volumes.items())
    command = ["docker", "run", *options, *settings.as_options(), image]
    try:
        if os.path.samestat(os.fstat(0), Path(os.devnull).stat()):
            # docker passes on the end of its input by half closing its connection. A proxy may then
            # close all of it, and drop the output. So docker gets an input that stays open.
            unread = replace(job, script=b"exec </dev/null\n" + job.script)
            status = subprocess.call([*command, *as_command(unread)], stdin=subprocess.PIPE)
        else:
            status = subprocess.call([*command, *as_command(job)])
        refusal = _why_not_started(client, name) if status else ""
    except FileNotFoundError:
        raise EngineError("a shell needs the docker command", remedy="Install it.") from None
    finally:
        # Not --rm: a command that is the container's first process outlives an interrupt.
        with suppress(*FAULTS):
            client.remove_container(name, v=True, force=True)
    if modest := settings.after_refusal(refusal, sys.stderr.write):
        return run(client, image, job, modest, volumes)
    return status


def _why_not_started(client: Client, container: str) -> str:
    with suppress(*FAULTS):
        return str(client.inspect_container(container)["State"]["Error"])
    return ""
