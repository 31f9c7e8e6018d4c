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
        """Its own pins, over those that it inherits."""

    def holder(self, request: PinKey) -> str:
        """The recipe to update for this pin: the nearest whose lock has it."""

    def stale(self) -> Sequence[PinKey]:
        """Its own pins that the recipe no longer asks for."""

    def record(self, pins: Lock) -> None: ...


@dataclass(frozen=True)
class Target:
    stack: Stack
    locks: Locks
