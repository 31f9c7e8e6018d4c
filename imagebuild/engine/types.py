"""What is passed to the engine, and what it answers."""

import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from imagebuild.errors import EngineError
from imagebuild.events import Output
from imagebuild.host.content import Content
from imagebuild.host.local_path import LocalPath

Route = Literal["append", "buildkit", "classic", "buildx", "podman"]
"""How a step is built: by appending layers, or on a builder.

`buildkit` has no session. It builds only a Dockerfile's last stage, and gives that one name.
"""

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
    files: Mapping[str, Content]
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
    log_mount: str = ""
    """The flag of the cache mount in which the step's script keeps a copy of its output."""
    progress: Output = lambda text: None
    """Shows a script's live output once BuildKit has clipped it. The log gets it from the copy."""
    notes: Path | None = None
    """The folder in which to note what it leaves in BuildKit's cache."""


class NoSuchBuilder(EngineError):
    """The engine has refused a build, because it lacks that builder."""


class OnlyUnpacked(EngineError):
    """The containerd store has a layer only as files, from which only a builder can copy.

    It does not download a layer that it has unpacked before, even from another compressed form.
    """


@dataclass(frozen=True)
class FileTransfer:
    """The files that go into a container and come out of it."""

    files: Mapping[str, Content]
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

    @property
    def jobs(self) -> int:
        """How many compilers a step should run at once: one for each core that has a GB."""
        return max(1, min(self.cores, int(self.memory_gb)))
