"""The images in the engine that imagebuild made."""

import re
from collections.abc import Iterator
from typing import Any

from imagebuild.adapters.docker_sdk.connection import Client
from imagebuild.core import compiler_cache
from imagebuild.model.step import KEY_LABEL, LOCAL_REGISTRY
from imagebuild.ports import Kept


def kept(client: Client) -> Iterator[Kept]:
    with client.doing("list images"):
        listed = {each["Id"]: each for each in client.images(all=True)}
    for image in listed.values():
        for name in image["RepoTags"] or ():
            if _is_ours(name, image):
                yield Kept(
                    "image", name, image["Size"] - _inherited(image, listed), image["Created"]
                )


def _is_ours(name: str, image: Any) -> bool:
    """By its name and its label together: an image that is built on ours inherits the label."""
    repository, _, tag = name.rpartition(":")
    has_its_key = (
        re.match(rf"{LOCAL_REGISTRY}/", name) and (image["Labels"] or {}).get(KEY_LABEL) == tag
    )
    return bool(has_its_key) or repository == compiler_cache.REPOSITORY


def _inherited(image: Any, listed: dict[str, Any]) -> int:
    """The size of its nearest named ancestor, which its removal does not free."""
    while image := listed.get(image["ParentId"]):
        if any(
            "<none>" not in name
            for name in (*(image["RepoTags"] or ()), *(image["RepoDigests"] or ()))
        ):
            return int(image["Size"])
    return 0
