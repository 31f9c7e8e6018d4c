"""One build on the engine's classic builder."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from docker.errors import APIError

from imagebuild.engine import stream_events
from imagebuild.engine.builders import request
from imagebuild.engine.connection import FAULTS, Client, explain
from imagebuild.engine.types import Build, BuildFailure, NoSuchBuilder
from imagebuild.errors import EngineError
from imagebuild.events import Output
from imagebuild.text import dockerfile
from imagebuild.text.excerpt import without_colour
from imagebuild.text.units import short

_NO_CLASSIC_BUILDER = re.compile(
    r"(?i)(classic|legacy|v1)\W+builder|builder\W+(version\W+)?(v?1)\b"
)
_CREATED_ID = re.compile(r" ---> (Running in )?([0-9a-f]{12})\n")
_BOOKKEEPING = re.compile(
    r"( ---> (Running in )?|( ---> Removed|Removing) intermediate container |Successfully built )"
    r"([0-9a-f]{12})?\n"
)


def build(client: Client, job: Build, network: str | None, output: Output) -> BuildFailure | None:
    """Build the Dockerfile and name its kept stages. Return the failure, or None."""
    stages = dockerfile.stages(job.dockerfile)
    leftovers = _Leftovers(client, [*(stage.parent for stage in stages), *job.images.values()])
    try:
        with client.doing("build"):
            for event in _events(client, job, network):
                if message := stream_events.error(event):
                    return BuildFailure(message, stream_events.exit_status(event))
                leftovers.follow(event)
                text = event.get("stream", "")
                if not _BOOKKEEPING.fullmatch(text):
                    output(without_colour(text))
            if len(leftovers.stage_images) != len(stages):
                client.require_running()
                raise EngineError(
                    "the Docker engine broke off the build", remedy="See the engine's log."
                )
            stage_names = [stage.name for stage in stages]
            images = dict(zip(stage_names, leftovers.stage_images, strict=True))
            for stage, name in job.names.items():
                client.name_image(images[stage] if stage else leftovers.stage_images[-1], name)
    finally:
        leftovers.remove_unnamed()
    return None


def _events(client: Client, job: Build, network: str | None) -> Iterator[stream_events.Event]:
    try:
        yield from request.send(client, job, job.dockerfile, network)
    except APIError as error:
        if _NO_CLASSIC_BUILDER.search(explain(error)):
            raise NoSuchBuilder(f"the engine has no classic builder: {explain(error)}") from None
        if not error.is_client_error():
            raise
        yield {"error": explain(error)}


class _Leftovers:
    """The images and the container that a build has created, so that they can be cleaned up."""

    def __init__(self, client: Client, started_from: Iterable[str]) -> None:
        self.stage_images: list[str] = []
        self._client = client
        self._existed_before = {short(image) for image in started_from}
        self._last_image = self._last_container = ""

    def follow(self, event: stream_events.Event) -> None:
        if image := stream_events.auxiliary(event, "ID"):
            self.stage_images.append(image)
        elif created := _CREATED_ID.fullmatch(event.get("stream", "")):
            if created[1]:
                self._last_container = created[2]
            else:
                self._last_image = created[2]
                self._last_container = ""

    def remove_unnamed(self) -> None:
        if self._last_container:
            # After a cancel the engine removes the container itself, so wait for that.
            with suppress(*FAULTS):
                self._client.kill(self._last_container)
            with suppress(*FAULTS):
                self._client.wait(self._last_container, timeout=10, condition="removed")
        created = dict.fromkeys(map(short, [*self.stage_images, self._last_image]))
        ours = [image for image in created if image and image not in self._existed_before]
        for image in reversed(ours):
            with suppress(*FAULTS):  # It was removed with its child, or it still has a child.
                found = self._client.inspect_image(image)
                if not (found.get("RepoTags") or found.get("RepoDigests")):
                    self._client.remove_image(image)
