"""The Docker API's build request, which the classic builder and Podman share."""

from collections.abc import Iterator

from imagebuild.engine.builders import context
from imagebuild.engine.connection import Client
from imagebuild.engine.stream_events import Event
from imagebuild.engine.types import Build


def send(
    client: Client, job: Build, dockerfile: str, network: str | None, target: str | None = None
) -> Iterator[Event]:
    """Start a build, and yield the engine's events. Raise APIError if the engine refuses it."""
    yield from client.build(
        fileobj=context.chunks(client, job, dockerfile),  # type: ignore[arg-type]
        custom_context=True,
        decode=True,
        # Keys decide what is reused. The engine's cache would reuse an old apt-get update.
        nocache=True,
        buildargs=dict(job.images),
        target=target,
        rm=True,
        forcerm=True,
        network_mode=network,
    )
