"""What the rest of imagebuild may ask of a Docker engine."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from imagebuild.events import Output
from imagebuild.host.interface import StoredItem
from imagebuild.host.job import Exit, Job
from imagebuild.host.local_path import LocalPath
from imagebuild.oci.reference import Reference


@dataclass(frozen=True)
class Image:
    id: str
    platform: str = ""
    user: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    digests: tuple[str, ...] = ()
    """References by digest, for each repository that it was pulled from or pushed to.

    The containerd image store and Podman give one for each of its names, pushed or not.
    """
    layers: int = 0
    volumes: tuple[str, ...] = ()
    entry_point: tuple[str, ...] = ()
    workdir: str = ""
    environment: tuple[str, ...] = ()


@dataclass(frozen=True)
class Build:
    dockerfile: str
    files: Mapping[str, bytes]
    trees: Mapping[str, Path]
    """Folders of this machine, by their path in the context."""
    names: Mapping[str, str]
    """The name to give to each stage that is kept. An empty one is the last."""
    images: Mapping[str, str] = field(default_factory=dict)
    """Build arguments that name an image, by its id."""
    folder: LocalPath | None = None
    """A user's folder, as the context's root."""
    secrets: tuple[str, ...] = ()
    """Variables of this process."""
    needs_buildkit: bool = False


@dataclass(frozen=True)
class BuildFailure:
    message: str
    status: int | None
    """The exit status, if it was a script that failed."""


@dataclass(frozen=True)
class EngineFacts:
    version: str
    cores: int
    memory_gb: float
    root: Path | None
    """Where it keeps images, if it runs on this machine."""


class Engine(Protocol):
    """A Docker engine. Its methods raise EngineError, and may be called from any thread."""

    def describe(self) -> EngineFacts: ...

    def image(self, name: str) -> Image | None: ...

    def digests_prove_origin(self) -> bool:
        """Tell whether an image has a digest for a repository only if that repository held it."""

    def require_builder(self, buildkit_reason: str | None) -> None:
        """Raise an error unless a step can be built. Say why it needs BuildKit, if it does."""

    def images(self, repository: str) -> Sequence[Image]:
        """Newest first."""

    def build(self, build: Build, output: Output) -> BuildFailure | None:
        """Leaves the named images, and nothing else; on a failure, nothing."""

    def run(self, image: str, job: Job, output: Output) -> Exit:
        """Runs the job past the image's entry point, and removes the container."""

    def interact(self, image: str, job: Job) -> int:
        """Runs the job on this terminal, and gives its exit status."""

    def name(self, image: str, name: str) -> None: ...

    def kept(self) -> Iterable[StoredItem]: ...

    def collect(self, kept: StoredItem) -> None:
        """Removes it, and the stopped containers that imagebuild made from it."""

    def remove(self, name: str, *, only_unnamed: bool = False) -> None:
        """Takes the name from its image, which goes with its last name."""

    def options_for(self, job: Job) -> Sequence[str]:
        """How `docker run` would be told to set up the job's container."""

    def files(self, image: str, folder: str) -> Iterator[str]:
        """The paths of all but directories under `folder`."""

    def pull(self, reference: Reference, output: Output, platform: str) -> None: ...

    def push(self, image: str, reference: Reference, output: Output) -> str:
        """The digest that the registry gave."""

    def cancel(self) -> None:
        """Stops what other threads are running. Their calls raise Interrupted."""

    def require_running(self) -> None:
        """Raises Interrupted once `cancel` has been called."""
