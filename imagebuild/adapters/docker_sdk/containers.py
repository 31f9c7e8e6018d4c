"""Containers that last for one job. Files are copied in, since the engine may be far away."""

import codecs
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any

from imagebuild.adapters import tar_stream
from imagebuild.adapters.docker_sdk.connection import FAULTS, Client
from imagebuild.core import resources
from imagebuild.model.job import Exit, Job
from imagebuild.model.step import CONTAINER_LABEL
from imagebuild.ports import Output

_FILES = "/imagebuild-job"


def run(client: Client, image: str, job: Job, network: str | None, output: Output) -> Exit:
    files = {"_run.sh": resources.script("_run.sh"), "check.sh": job.script, **job.files}
    settings = {
        # The image's own entry point could swallow the command, and exit 0.
        "entrypoint": ["bash", f"{_FILES}/_run.sh"],
        "command": [f"{_FILES}/check.sh"],
        "environment": {**job.env, "FILES": _FILES},
        "user": "0:0" if job.as_root else None,
        "healthcheck": {"test": ["NONE"]},
        "host_config": client.create_host_config(network_mode=network, shm_size="1g"),
        # RCCL prints it straight after a number, where a leading digit could not be told apart.
        "hostname": None if network == "host" else "imagebuild",
    }
    with client.doing("run a container"), created(client, image, **settings) as container:
        archive = tar_stream.pack({f"{_FILES}/{name}": body for name, body in files.items()})
        client.put_archive(container, "/", b"".join(archive))
        expired = threading.Event()

        def stop() -> None:
            expired.set()
            with suppress(*FAULTS):
                client.kill(container)

        deadline = threading.Timer(job.timeout, stop)
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        stream = client.attach(container, stream=True)
        client.start(container)
        deadline.start()
        try:
            with client.stoppable(stop):
                for chunk in stream:
                    output(decode(chunk))
                status = client.wait(container)["StatusCode"]
        finally:
            deadline.cancel()
    return Exit(None if expired.is_set() else status)


def files(client: Client, image: str, folder: str) -> Iterator[str]:
    with client.doing("list an image"), created(client, image, command=["none"]) as container:
        chunks, _ = client.get_archive(container, folder)
        for member in tar_stream.members(chunks):
            if not member.isdir():
                yield str(PurePosixPath(folder).parent / member.name)


@contextmanager
def created(client: Client, image: str, **settings: Any) -> Iterator[str]:
    # Named beforehand, so that it can be removed even if its creation is interrupted.
    name = f"imagebuild-{uuid.uuid4().hex[:12]}"
    try:
        labels = {CONTAINER_LABEL: ""}
        client.create_container(image, name=name, labels=labels, use_config_proxy=False, **settings)
        yield name
    finally:
        with suppress(*FAULTS):
            client.remove_container(name, v=True, force=True)
