"""One build on the engine's classic builder."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from docker.errors import APIError

from imagebuild.engine import context, stream_events
from imagebuild.engine.connection import FAULTS, Client, explain
from imagebuild.engine.interface import Build, BuildFailure
from imagebuild.errors import EngineError
from imagebuild.events import Output
from imagebuild.text import dockerfile
from imagebuild.text.excerpt import without_colour

_GONE = re.compile(r"(?i)(classic|legacy|v1)\W+builder|builder\W+(version\W+)?(v?1)\b")
_MADE = re.compile(r" ---> (Running in )?([0-9a-f]{12})\n")
_BOOKKEEPING = re.compile(
    r"( ---> (Running in )?|( ---> Removed|Removing) intermediate container |Successfully built )"
    r"([0-9a-f]{12})?\n"
)


class Unavailable(EngineError):
    pass


def build(client: Client, job: Build, network: str | None, output: Output) -> BuildFailure | None:
    stages = dockerfile.stages(job.dockerfile)
    trail = _Trail(client, [*(stage.parent for stage in stages), *job.images.values()])
    try:
        with client.doing("build"):
            for event in _events(client, job, network):
                if message := stream_events.error(event):
                    return BuildFailure(message, stream_events.exit_status(event))
                trail.follow(event)
                if not _BOOKKEEPING.fullmatch(text := event.get("stream", "")):
                    output(without_colour(text))
            if len(trail.stage_images) != len(stages):
                client.require_running()
                raise EngineError(
                    "the Docker engine broke off the build", remedy="See its own log."
                )
            images = dict(zip((stage.name for stage in stages), trail.stage_images, strict=True))
            for stage, name in job.names.items():
                repository, _, tag = name.rpartition(":")
                client.tag(images[stage] if stage else trail.stage_images[-1], repository, tag)
    finally:
        trail.remove_unnamed()
    return None


def _events(client: Client, job: Build, network: str | None) -> Iterator[dict[str, Any]]:
    try:
        # Keys decide what is reused. The engine's cache would hand back an old apt-get update.
        yield from client.build(
            fileobj=context.chunks(client, job, job.dockerfile),  # type: ignore[arg-type]
            custom_context=True,
            decode=True,
            nocache=True,
            buildargs=dict(job.images),
            rm=True,
            forcerm=True,
            network_mode=network,
        )
    except APIError as error:
        if _GONE.search(explain(error)):
            raise Unavailable(f"the engine has no classic builder: {explain(error)}") from None
        if not error.is_client_error():
            raise
        yield {"error": explain(error)}


class _Trail:
    """What a build leaves in the engine: an image for each stage, and perhaps a container."""

    def __init__(self, client: Client, started_from: Iterable[str]) -> None:
        self.stage_images: list[str] = []
        self._client = client
        self._not_ours = {_short(image) for image in started_from}
        self._last_image = self._last_container = ""

    def follow(self, event: dict[str, Any]) -> None:
        if image := stream_events.auxiliary(event, "ID"):
            self.stage_images.append(image)
        elif made := _MADE.fullmatch(event.get("stream", "")):
            if made[1]:
                self._last_container = made[2]
            else:
                self._last_image, self._last_container = made[2], ""

    def remove_unnamed(self) -> None:
        if self._last_container:
            # After a cancel the engine removes it too, in its own time.
            with suppress(*FAULTS):
                self._client.kill(self._last_container)
            with suppress(*FAULTS):
                self._client.wait(self._last_container, timeout=10, condition="removed")
        made = dict.fromkeys(map(_short, [*self.stage_images, self._last_image]))
        for image in reversed([each for each in made if each and each not in self._not_ours]):
            with suppress(*FAULTS):  # it went with its child, or it still has one
                found = self._client.inspect_image(image)
                if not (found.get("RepoTags") or found.get("RepoDigests")):
                    self._client.remove_image(image)


def _short(image: str) -> str:
    return image.removeprefix("sha256:")[:12]
