"""The images in the engine that imagebuild made."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from docker.errors import APIError

from imagebuild.engine.connection import Client
from imagebuild.host.interface import StoredItem
from imagebuild.oci.names import CCACHE_REPOSITORY, CONTAINER_LABEL, KEY_LABEL, LOCAL_REGISTRY


def kept(client: Client) -> Iterator[StoredItem]:
    """Yield each name of an image that imagebuild made, with the space that its removal frees."""
    with client.doing("list images"):
        listed = {each["Id"]: each for each in client.images(all=True)}
    for image in listed.values():
        for name in image.get("RepoTags") or ():
            if _is_ours(name, image):
                size = image["Size"] - _inherited_size(image, listed)
                yield StoredItem("image", name, size, image["Created"])


def remove_stopped_jobs(client: Client, image: str) -> None:
    """Remove the containers that killed runs left behind, which block the image's removal."""
    wanted = {"label": CONTAINER_LABEL, "status": ["created", "exited"]}
    # A container may start or vanish meanwhile. If one is in the way, removing the image says so.
    with client.doing("list containers"), suppress(APIError):
        image_id = client.inspect_image(image)["Id"]
        for container in client.containers(all=True, filters=wanted):
            if container["ImageID"] == image_id:
                client.remove_container(container["Id"], v=True)


def _is_ours(name: str, image: Any) -> bool:
    """Tell whether imagebuild made the image. The label is not enough: child images inherit it."""
    repository, _, tag = name.rpartition(":")
    if repository == CCACHE_REPOSITORY:
        return True
    labels = image.get("Labels") or {}
    return name.startswith(f"{LOCAL_REGISTRY}/") and labels.get(KEY_LABEL) == tag


def _inherited_size(image: Any, listed: dict[str, Any]) -> int:
    """Return the size of the image's nearest named ancestor, which removing it does not free."""
    while image := listed.get(image.get("ParentId")):
        names = [*(image.get("RepoTags") or ()), *(image.get("RepoDigests") or ())]
        if any("<none>" not in name for name in names):
            return int(image["Size"])
    return 0
