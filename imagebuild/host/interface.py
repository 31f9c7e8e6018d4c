"""What the rest of imagebuild may ask of the machine that it runs on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from imagebuild.events import Output
from imagebuild.host.hardware import Hardware
from imagebuild.host.job import Exit


@dataclass(frozen=True)
class StoredItem:
    """Something that imagebuild made and could make again."""

    kind: Literal["image", "source", "logs", "scratch"]
    name: str
    size: int
    used: float


class Host(Protocol):
    """The machine that imagebuild runs on."""

    @property
    def arguments(self) -> Sequence[str]: ...

    @property
    def environ(self) -> Mapping[str, str]: ...

    @property
    def run_folder(self) -> Path:
        """Where this run's logs and reports go."""

    def hardware(self) -> Hardware:
        """What a container can be given."""

    def describe_devices(self, *, with_smi: bool) -> str: ...

    def free_gb(self, path: Path) -> float | None: ...

    def program(self, name: str) -> str | None: ...

    def launch(self, script: Path, timeout: float, output: Output) -> Exit:
        """Runs bash here, and not in a container."""

    def search(
        self, pattern: str, log: Path, timeout: float, waiting: Callable[[], None]
    ) -> bool | None:
        """Tell whether the log matches; None at the timeout. `waiting` may raise to stop it."""

    def mark_used(self, tags: Iterable[str]) -> None:
        """Of local images. The engine knows only when each was made."""

    def used(self) -> Mapping[str, float]: ...

    def kept(self) -> Iterable[StoredItem]: ...

    def remove(self, kept: StoredItem) -> None: ...

    def log_folder(self, recipe: str) -> Path:
        """The folder for the recipe's logs in this run."""

    def exclusively(self, key: str, waiting: Callable[[], None]) -> AbstractContextManager[object]:
        """Keeps other imagebuild processes from the same work. Calls `waiting` while one has it."""
