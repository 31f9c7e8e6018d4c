"""The results of the commands that look after this machine: `doctor` and `gc`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    name: str
    result: Literal["pass", "warn", "fail"]
    detail: str


@dataclass(frozen=True)
class StoredItem:
    """An image, source or folder that imagebuild stored, and that `gc` may remove."""

    kind: Literal["image", "source", "logs", "scratch", "state", "squashfs", "buildkit", "tree"]
    name: str
    size: int
    used: float
    """When it was last used or changed, in seconds since the epoch."""


@dataclass(frozen=True)
class Cleanup:
    removed: list[StoredItem]
    bytes: int
    dry_run: bool
