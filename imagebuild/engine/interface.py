"""What the rest of imagebuild may ask of a Docker engine."""

import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from imagebuild.errors import EngineError
from imagebuild.events import Output
from imagebuild.host.job import Exit, Job
from imagebuild.host.local_path import LocalPath
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import Layer
from imagebuild.oci.reference import Reference
from imagebuild.results.machine import StoredItem

Member = tuple[tarfile.TarInfo, Iterable[bytes]]
"""A member of a tar stream with its content, which can be read only until the next is taken."""


@dataclass(frozen=True)
class Image:
    id: str
    platform: str = ""
    user: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    digests: tuple[str, ...] = ()
    """A reference by digest for each repository that the image was pulled from or pushed to.

    The containerd image store and Podman give one for each of its names, pushed or not.
    """
    layers: int = 0
    volumes: tuple[str, ...] = ()
    entry_point: tuple[str, ...] = ()
    workdir: str = ""
    environment: tuple[str, ...] = ()
    has_triggers: bool = False
    """Whether it has ONBUILD instructions."""
    command: tuple[str, ...] = ()


@dataclass(frozen=True)
class Build:
    dockerfile: str
    files: Mapping[str, bytes]
    trees: Mapping[str, Path]
    """Folders and files of this machine, by their path in the context."""
    names: Mapping[str, str]
    """The image name for each stage to keep, by stage name. The key "" means the last stage."""
    images: Mapping[str, str] = field(default_factory=dict)
    """Build arguments whose values are image ids."""
    folder: LocalPath | None = None
    """A user's folder whose contents go at the root of the context."""
    secrets: tuple[str, ...] = ()
    """The names of the environment variables to pass as build secrets."""
    needs_buildkit: bool = False
    """Whether it needs what only `docker buildx` offers: secrets, or a user's BuildKit syntax."""
    on_buildkit: bool = False
    """Whether to use BuildKit through the SDK. That builds only the last stage, with one name."""
    log_mount: str = ""
    """The flag of the cache mount in which the step's script keeps a copy of its output."""
    progress: Output = lambda text: None
    """Shows a script's live output once BuildKit has clipped it. The log gets it from the copy."""
    notes: Path | None = None
    """The folder in which to note what it leaves in BuildKit's cache."""


class NoBuildKit(EngineError):
    """The engine has refused to build on BuildKit. It is not asked again."""


@dataclass(frozen=True)
class Exchange:
    """The files that go into a container and come out of it."""

    files: Mapping[str, bytes]
    """By their path in the container."""
    archives: Sequence[Path]
    """Tar archives, which are unpacked at the container's root."""
    folder: str
    result: Path
    """This receives `folder` of the container, as a tar archive."""


@dataclass(frozen=True)
class BuildFailure:
    message: str
    status: int | None
    """The exit status, if it was a script that failed."""
    remedy: str | None = None


@dataclass(frozen=True)
class EngineFacts:
    version: str
    cores: int
    memory_gb: float
    root: Path | None
    """The engine's data folder, or None if the engine is on another machine."""


class Engine(Protocol):
    """A Docker engine. Its methods raise EngineError, and may be called from any thread."""

    def describe(self) -> EngineFacts:
        """Return the engine's version and resources."""

    def image(self, name: str) -> Image | None:
        """Return the local image with this name or id, or None if there is none."""

    def digests_prove_origin(self) -> bool:
        """Tell whether `Image.digests` lists only repositories that really held the image."""

    def require_builder(self, buildkit_reason: str | None) -> None:
        """Raise an error unless the engine can build a step.

        `buildkit_reason` says why the step needs BuildKit, and is None if it does not.
        """

    def images(self, repository: str) -> Sequence[Image]:
        """List the local images of a repository, newest first."""

    def images_in(self, repositories: Sequence[str]) -> Mapping[str, Sequence[Image]]:
        """List the local images of several repositories, with one listing for them all."""

    def build(self, build: Build, output: Output) -> BuildFailure | None:
        """Build the named images, and leave nothing else behind. Return the failure, or None."""

    def remedy_for(self, message: str) -> str | None:
        """If the message tells of a full disk, return a remedy that names the engine's folder."""

    def uses_buildkit(self) -> bool:
        """Tell whether steps are to be built on BuildKit, through the SDK's connection."""

    def can_append(self) -> bool:
        """Tell whether `load` is to add layers to an image, which takes the classic image store."""

    def config_of(self, image: str) -> ImageConfig:
        """Return the configuration of a local image."""

    def save_layers(self, image: str, folder: Path) -> list[Layer]:
        """Write every layer of a local image into a new folder."""

    def saved(self, image: str) -> AbstractContextManager[Iterator[Member]]:
        """Stream the archive of a local image that `docker save` would write."""

    def flattened(self, image: str) -> AbstractContextManager[Iterator[Member]]:
        """Stream the files of a local image, with all of its layers applied."""

    def load(self, config: ImageConfig, layers: Sequence[Layer], name: str) -> None:
        """Create an image. `layers` must hold those of its layers that the engine lacks.

        Otherwise the error has the hexadecimal digest of the first one that is missing.
        """

    def run_for_files(self, image: str, job: Job, output: Output, files: Exchange) -> Exit:
        """Run the job as `run` does, and exchange files with its container."""

    def run(self, image: str, job: Job, output: Output) -> Exit:
        """Run the job in a temporary container, bypassing the image's entry point."""

    def interact(self, image: str, job: Job) -> int:
        """Run the job attached to this terminal, and return its exit status."""

    def name(self, image: str, name: str) -> None:
        """Give an image another name, of the form REPOSITORY:TAG."""

    def kept(self) -> Iterable[StoredItem]:
        """List the local images that imagebuild made."""

    def kept_by_buildkit(self, notes: Path, before: float) -> Sequence[StoredItem]:
        """List the builds in `notes` that ended before this time, with their size in the cache."""

    def collect_from_buildkit(self, builds: Sequence[StoredItem]) -> Iterable[StoredItem]:
        """Remove what these builds left in BuildKit's cache. Yield each that has lost some."""

    def collect(self, kept: StoredItem) -> None:
        """Remove an image, and the stopped containers that imagebuild made from it."""

    def remove(self, name: str, *, only_unnamed: bool = False) -> None:
        """Remove an image's name, and the image too if that was its last name.

        With `only_unnamed`, do nothing to an image that has a name.
        """

    def discard(self, name: str) -> None:
        """Remove a temporary image if that is possible. `gc` takes one that stays."""

    def options_for(self, job: Job) -> Sequence[str]:
        """Return the `docker run` options that set up a container as `run` does for the job."""

    def files(self, image: str, folder: str) -> Iterator[str]:
        """Yield the path of everything under `folder` in the image, except directories."""

    def pull(self, reference: Reference, output: Output, platform: str) -> None:
        """Pull an image. Raise RegistryError if the registry fails or refuses."""

    def push(self, image: str, reference: Reference, output: Output) -> str:
        """Push a local image to `reference`, and return the digest that the registry gave it."""

    def cancel(self) -> None:
        """Stop the work that other threads are running. Their calls raise Interrupted."""

    def require_running(self) -> None:
        """Raise Interrupted if `cancel` has been called."""
