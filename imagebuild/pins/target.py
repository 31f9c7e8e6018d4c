"""A stack together with its lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from imagebuild.pin_types import Lock, PinKey
from imagebuild.recipe.stack import Stack


class Locks(Protocol):
    """One recipe's lock."""

    @property
    def path(self) -> Path: ...

    def read(self) -> Lock:
        """Return the inherited pins and the lock's own pins. Its own take precedence."""

    def holder(self, request: PinKey) -> str:
        """Return the name of the recipe to update for this pin: the nearest whose lock has it."""

    def stale(self) -> Sequence[PinKey]:
        """Return the lock's own pins that the recipe no longer needs."""

    def record(self, pins: Lock) -> None:
        """Add `pins` to the lock, unless it is read-only."""


@dataclass(frozen=True)
class Target:
    stack: Stack
    locks: Locks
