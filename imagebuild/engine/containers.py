"""Containers that run one job. Files are copied in, not mounted, since the engine may be remote."""

import codecs
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tarfile import TarFile
from typing import Any

from imagebuild import resources
from imagebuild.engine import tar_stream
from imagebuild.engine.connection import FAULTS, Client
from imagebuild.engine.container_settings import ContainerSettings
from imagebuild.engine.types import FileTransfer
from imagebuild.errors import EngineError
from imagebuild.events import Output
from imagebuild.host.content import Content
from imagebuild.host.job import Exit, Job
from imagebuild.oci.names import CONTAINER_LABEL

_FILES = "/imagebuild-job"
_ARCHIVE = "/containers/{0}/archive"
_ABANDONED = 213
"""The exit status of a container that has stopped itself because its client was gone."""
# The engine closes the container's input when our connection ends, even by SIGKILL. The container
# then stops itself. It also does after $0 seconds, since a machine that dies closes nothing.
_WITH_WATCHDOG = f"""
trap 'exit {_ABANDONED}' USR1
exec 3<&0 </dev/null 4>&2 2>/dev/null
(read -r -t "$0" -u 3 || (($? > 128)) || kill -USR1 $$; kill -KILL -1) >/dev/null 4>&- &
bash "$@" 2>&4 3<&- 4>&-
exit
"""
_GRACE = 10
_SETUP = 120
"""Seconds that any one request to the engine may take, on top of the job's timeout."""


def run(client: Client, image: str, job: Job, settings: ContainerSettings, output: Output) -> Exit:
    """Run a job in a new container, and remove the container."""
    try:
        return _run(client, image, job, settings, output)
    except EngineError as error:
        if modest := settings.after_refusal(str(error), output):
            return _run(client, image, job, modest, output)
        raise


def run_for_files(
    client: Client,
    image: str,
    job: Job,
    settings: ContainerSettings,
    output: Output,
    files: FileTransfer,
) -> Exit:
    """Run a job with archives unpacked for it. If it succeeds, save the folder that it filled."""
    with _prepared(client, image, job, settings, files.files) as container:
        for archive in files.archives:
            with archive.open("rb") as content:
                client.put_archive(container, "/", content)
        ended = follow(client, container, job.timeout, output)
        if ended.status == 0:
            save_folder(client, container, files.folder, files.result)
        return ended


def save_folder(client: Client, container: str, folder: str, archive: Path) -> None:
    """Write a folder of a container as a tar archive."""
    with archive.open("wb") as file, client.download(_ARCHIVE, container, path=folder) as chunks:
        for chunk in chunks:
            client.require_running()
            file.write(chunk)


def _run(client: Client, image: str, job: Job, settings: ContainerSettings, output: Output) -> Exit:
    with _prepared(client, image, job, settings, {}) as container:
        return follow(client, container, job.timeout, output)


@contextmanager
def _prepared(
    client: Client,
    image: str,
    job: Job,
    settings: ContainerSettings,
    more_files: Mapping[str, Content],
) -> Iterator[str]:
    """Yield a container that has the job's files, and has not been started."""
    own = {"_run.sh": resources.script("_run.sh"), "check.sh": job.script, **job.files}
    own["_gpu-targets.sh"] = b""  # _run.sh reads it, and a job keeps the variables it is given.
    files = {f"{_FILES}/{name}": content for name, content in own.items()} | dict(more_files)
    config = configuration(client, job, settings)
    config["command"] = [f"{_FILES}/_run.sh", f"{_FILES}/check.sh"]
    config["environment"] = {**job.env, "FILES": _FILES}
    with (
        client.doing("run a container"),
        client.within(job.timeout + _SETUP),
        created(client, image, **config) as container,
    ):
        client.put_archive(container, "/", tar_stream.pack(files))
        yield container


def configuration(client: Client, job: Job, settings: ContainerSettings) -> dict[str, Any]:
    """Return the settings of a container for `follow`. Its command is a script for bash."""
    return {
        # The image's own entry point could swallow the command, and exit 0.
        "entrypoint": ["bash", "-c", _WITH_WATCHDOG, str(job.timeout + _GRACE)],
        "stdin_open": True,
        "user": settings.user,
        "healthcheck": {"test": ["NONE"]},
        "host_config": client.create_host_config(**settings.for_host_config()),
        # RCCL prints the host name right after a number, so it must not start with a digit.
        "hostname": "imagebuild",
        "network_disabled": settings.without_network,
        "use_config_proxy": job.with_proxies,
    }


def follow(client: Client, container: str, timeout: float, output: Output) -> Exit:
    """Start the container, and pass its output on until it ends or its time is up."""
    expired = threading.Event()

    def stop() -> None:
        expired.set()
        with suppress(*FAULTS), client.within(_GRACE):
            client.kill(container)

    deadline = threading.Timer(timeout, stop)
    deadline.daemon = True
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    stream = client.attached(container, timeout + _GRACE)
    client.start(container)
    deadline.start()
    give_up_at = time.monotonic() + timeout + _GRACE
    try:
        with client.stoppable(stop):
            for chunk in stream:
                output(decode(chunk))
            # A dead connection raises an error here, so that it is not taken for a failed check.
            with client.within(max(give_up_at - time.monotonic(), 0) + _GRACE):
                status = client.wait(container)["StatusCode"]
    finally:
        deadline.cancel()
    if status == _ABANDONED and not expired.is_set():
        raise EngineError("the connection to the Docker engine broke while a container ran")
    return Exit(None if expired.is_set() else status)


def files(client: Client, image: str, folder: str) -> list[str]:
    """Return the path of everything under `folder` in the image, except directories."""
    with client.doing("list an image"), _archive(client, image, folder) as tar:
        parent = PurePosixPath(folder).parent
        return [str(parent / member.name) for member in tar if not member.isdir()]


@contextmanager
def opened_file(client: Client, image: str, path: str) -> Iterator[Iterator[bytes]]:
    """Yield the content of one file of an image, in chunks."""
    with client.doing("read an image"), _archive(client, image, path) as tar:
        content = tar.extractfile(next(iter(tar)))
        assert content is not None
        yield iter(lambda: content.read(1 << 20), b"")


@contextmanager
def _archive(client: Client, image: str, path: str) -> Iterator[TarFile]:
    with (
        created(client, image, command=["none"]) as container,
        client.download(_ARCHIVE, container, path=path) as chunks,
        tar_stream.opened(chunks) as tar,
    ):
        yield tar


@contextmanager
def created(client: Client, image: str, **settings: Any) -> Iterator[str]:
    """Create a container, yield its name, and remove it afterwards."""
    # Named beforehand, so that it can be removed even if its creation is interrupted.
    name = f"imagebuild-{uuid.uuid4().hex[:12]}"
    try:
        client.create_container(image, name=name, labels={CONTAINER_LABEL: ""}, **settings)
        yield name
    finally:
        # If this times out, the engine finishes the removal by itself.
        with suppress(*FAULTS), client.within(_GRACE):
            client.remove_container(name, v=True, force=True)
