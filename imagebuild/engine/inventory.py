"""The images in the engine that imagebuild made."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from docker.errors import APIError, NotFound

from imagebuild.engine.connection import Client
from imagebuild.engine.types import Image
from imagebuild.oci.names import (
    CCACHE_REPOSITORY,
    CONTAINER_LABEL,
    KEY_LABEL,
    LOCAL_REGISTRY,
    TEMPORARY_REPOSITORY,
)
from imagebuild.results.machine import StoredItem


def listed(client: Client, repositories: Collection[str]) -> dict[str, list[Image]]:
    """List the images of each repository, with their labels."""
    with client.doing("list images"):
        found = client.images(filters={"reference": list(repositories)})
    images: dict[str, list[Image]] = {repository: [] for repository in repositories}
    for each in found:
        for repository in images.keys() & {n.rpartition(":")[0] for n in each["RepoTags"] or ()}:
            images[repository].append(Image(each["Id"], labels=each.get("Labels") or {}))
    return images


def kept(client: Client) -> Iterator[StoredItem]:
    """Yield each name of an image that imagebuild made, with the space that its removal frees."""
    with client.doing("list images"):
        found = _inspected(client, client.images())
    sizes = {_layers(image): image["Size"] for image in found}
    # Images may have the same layers. Those count once, and not at all if another's image has them.
    counted = {_layers(image) for image in found if not _our_names(image)}
    for image in sorted(found, key=_named_at, reverse=True):
        for name in _our_names(image):
            is_counted = _layers(image) in counted or name.startswith(f"{TEMPORARY_REPOSITORY}:")
            size = 0 if is_counted else image["Size"] - _inherited_size(image, sizes)
            counted.add(_layers(image))
            yield StoredItem("image", name, size, _named_at(image))


def remove_stopped_jobs(client: Client, image: str) -> None:
    """Remove the containers that killed runs left behind, which block the image's removal."""
    wanted = {"label": CONTAINER_LABEL, "status": ["created", "exited"]}
    # A container may start or vanish meanwhile. If one is in the way, removing the image says so.
    with client.doing("list containers"), suppress(APIError):
        image_id = client.inspect_image(image)["Id"]
        for container in client.containers(all=True, filters=wanted):
            if container["ImageID"] == image_id:
                client.remove_container(container["Id"], v=True)


def _our_names(image: Any) -> list[str]:
    # A temporary name may be on any image, such as a base, so it comes last.
    names = [name for name in image.get("RepoTags") or () if _is_ours(name, image)]
    return sorted(names, key=lambda name: name.startswith(f"{TEMPORARY_REPOSITORY}:"))


def _is_ours(name: str, image: Any) -> bool:
    """Tell whether imagebuild made the image. The label is not enough: child images inherit it."""
    repository, _, tag = name.rpartition(":")
    if repository in (CCACHE_REPOSITORY, TEMPORARY_REPOSITORY):
        return True
    labels = (image.get("Config") or {}).get("Labels") or {}
    return name.startswith(f"{LOCAL_REGISTRY}/") and labels.get(KEY_LABEL) == tag


def _inspected(client: Client, listed: Iterable[Any]) -> list[Any]:
    found = []
    for image in listed:
        with suppress(NotFound):  # Another run has just removed it.
            found.append(client.inspect_image(image["Id"]))
    return found


def _named_at(image: Any) -> float:
    """Return when the image got its name. Its own date may be fixed, to keep its digest so."""
    named = (image.get("Metadata") or {}).get("LastTagTime") or ""
    text = named if named > "1970" else image.get("Created")
    return datetime.fromisoformat(text).timestamp() if text else 0


def _layers(image: Any) -> tuple[str, ...]:
    return tuple(image.get("RootFS", {}).get("Layers") or ())


def _inherited_size(image: Any, sizes: Mapping[tuple[str, ...], int]) -> int:
    """Return the size of the largest image that this one builds on, which stays when it goes."""
    layers = _layers(image)
    return max((sizes.get(layers[:count], 0) for count in range(len(layers))), default=0)
