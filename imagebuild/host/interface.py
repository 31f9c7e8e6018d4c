"""What the rest of imagebuild may ask of the machine that it runs on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from imagebuild.events import Output
from imagebuild.host.hardware import Hardware
from imagebuild.host.job import Exit
from imagebuild.results.machine import StoredItem


class Host(Protocol):
    """The machine that imagebuild runs on."""

    @property
    def name(self) -> str: ...

    @property
    def arguments(self) -> Sequence[str]: ...

    @property
    def environ(self) -> Mapping[str, str]: ...

    @property
    def run_folder(self) -> Path:
        """Return the folder for this run's logs and reports."""

    @property
    def buildkit_notes(self) -> Path:
        """Return the folder in which builds note what they leave in BuildKit's cache."""

    def hardware(self) -> Hardware:
        """Return the GPUs and NICs that a container can use."""

    def describe_devices(self, *, with_smi: bool) -> str:
        """List the device nodes and NICs. If `with_smi`, add the output of rocm-smi."""

    def free_gb(self, path: Path) -> float | None:
        """Return the free space on the disk of `path`, or None if it cannot be read."""

    def program(self, name: str) -> str | None:
        """Return the path of a program on PATH, or None if it is not installed."""

    def launch(self, script: Path, timeout: float, output: Output) -> Exit:
        """Run a bash script on this machine, outside any container."""

    def search(
        self, pattern: str, log: Path, timeout: float, waiting: Callable[[], None]
    ) -> bool | None:
        """Tell whether the log matches `pattern`, or return None at the timeout.

        `waiting` is called during the search, and may raise to stop it.
        """

    def mark_used(self, tags: Iterable[str]) -> None:
        """Record that the local images with these tags were used now. The engine does not."""

    def used(self) -> Mapping[str, float]:
        """Return the time at which each tag was last given to `mark_used`."""

    def kept(self) -> Iterable[StoredItem]:
        """List the sources, logs, scratch folders and reminders in imagebuild's home."""

    def remove(self, kept: StoredItem) -> None:
        """Delete a stored file or folder."""

    def remove_idle_locks(self) -> None:
        """Delete the file of each lock that no run holds."""

    def log_folder(self, recipe: str) -> Path:
        """Create and return the folder for the recipe's logs in this run."""

    def reminder(self, subject: str) -> Path:
        """Return the path of a file in which a run leaves word for the next on this machine."""

    def scratch_folder(self) -> AbstractContextManager[Path]:
        """Create a folder for large temporary files, and remove it afterwards."""

    def exclusively(self, key: str, waiting: Callable[[], None]) -> AbstractContextManager[object]:
        """Hold the lock named `key`. Call `waiting` repeatedly while another run has it."""
