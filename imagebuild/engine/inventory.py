"""The images in the engine that imagebuild made."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from docker.errors import APIError

from imagebuild.engine.connection import Client
from imagebuild.host.interface import StoredItem
from imagebuild.oci.names import CCACHE_REPOSITORY, CONTAINER_LABEL, KEY_LABEL, LOCAL_REGISTRY


def kept(client: Client) -> Iterator[StoredItem]:
    with client.doing("list images"):
        listed = {each["Id"]: each for each in client.images(all=True)}
    for image in listed.values():
        for name in image.get("RepoTags") or ():
            if _is_ours(name, image):
                yield StoredItem(
                    "image", name, image["Size"] - _inherited(image, listed), image["Created"]
                )


def remove_stopped_jobs(client: Client, image: str) -> None:
    """A run that was killed leaves its container, which would keep the image for ever."""
    wanted = {"label": CONTAINER_LABEL, "status": ["created", "exited"]}
    # If one has started or gone meanwhile, the image's own removal says what is in its way.
    with client.doing("list containers"), suppress(APIError):
        its_id = client.inspect_image(image)["Id"]
        for container in client.containers(all=True, filters=wanted):
            if container["ImageID"] == its_id:
                client.remove_container(container["Id"], v=True)


def _is_ours(name: str, image: Any) -> bool:
    """By its name and its label together: an image that is built on ours inherits the label."""
    repository, _, tag = name.rpartition(":")
    has_its_key = (
        re.match(rf"{LOCAL_REGISTRY}/", name) and (image.get("Labels") or {}).get(KEY_LABEL) == tag
    )
    return bool(has_its_key) or repository == CCACHE_REPOSITORY


def _inherited(image: Any, listed: dict[str, Any]) -> int:
    """The size of its nearest named ancestor, which its removal does not free."""
    while image := listed.get(image.get("ParentId")):
        if any(
            "<none>" not in name
            for name in (*(image.get("RepoTags") or ()), *(image.get("RepoDigests") or ()))
        ):
            return int(image["Size"])
    return 0
