"""What workflows ask of the world."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from imagebuild.model.edit import Edit
from imagebuild.model.event import Event
from imagebuild.model.hardware import Hardware
from imagebuild.model.job import Exit, Job
from imagebuild.model.lock import Lock, Request
from imagebuild.model.reference import Reference
from imagebuild.model.source import GitRef, LocalPath, Refs, Source
from imagebuild.model.stack import Component, Stack

Emit = Callable[[Event], None]
Output = Callable[[str], None]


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


@dataclass(frozen=True)
class Published:
    digest: str
    id: str
    """The digest of its configuration, which most engines take for its id."""
    labels: Mapping[str, str]
    size: int
    """Of its layers, compressed."""


@dataclass(frozen=True)
class Kept:
    """Something that imagebuild made and could make again."""

    kind: Literal["image", "source", "logs", "scratch"]
    name: str
    size: int
    used: float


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

    def kept(self) -> Iterable[Kept]: ...

    def collect(self, kept: Kept) -> None:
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


class Registry(Protocol):
    """Any OCI registry. Its methods raise RegistryError."""

    def digest(self, reference: Reference) -> str | None:
        """None only if the registry says that it has no such image."""

    def require_push_access(self, repository: Reference) -> None: ...

    def inspect(self, reference: Reference, platform: str) -> Published | None: ...

    def tags(self, repository: Reference) -> Sequence[str]: ...

    def copy(self, image: Reference, target: Reference) -> None:
        """Makes `target` name `image`, in any repository, with the same digest."""

    def copy_signatures(self, image: Reference, target: Reference) -> None:
        """Gives `target`, a copy of `image` by digest, the signatures and attestations it lacks."""

    def read_document(self, reference: Reference) -> bytes | None: ...

    def write_document(self, reference: Reference, media_type: str, content: bytes) -> None: ...


class Signer(Protocol):
    def sign(self, image: Reference, sbom: bytes | None, output: Output) -> None:
        """Signs a digest and attests its SBOM, unless this key has. Raises RegistryError."""


class Sources(Protocol):
    """Upstream, behind the store. Its methods raise SourceError."""

    def pin(self, source: Source) -> str:
        """What the source is now: a sha256 or a commit id."""

    def glance(self, source: Source) -> str | None:
        """As `pin` where that is quick and works at once; otherwise None."""

    def refs(self, repository: GitRef) -> Refs: ...

    def private_files(self) -> Sequence[str]:
        """The names in the --source-dir directories."""

    def fetch(self, component: Component, pin: str) -> None:
        """Makes sure that this machine has the source, as pinned."""

    def unpacked(self, component: Component, pin: str) -> AbstractContextManager[Path]:
        """The patched source, in a folder that lasts as long as the context."""

    def snapshot(self, folder: LocalPath, pin: str) -> AbstractContextManager[Path]:
        """Give a private copy of what `pin` covers in `folder`, for as long as the context."""


class Locks(Protocol):
    """One recipe's lock."""

    @property
    def path(self) -> Path: ...

    def read(self) -> Lock:
        """Its own pins, over those that it inherits."""

    def holder(self, request: Request) -> str:
        """The recipe to update for this pin: the nearest whose lock has it."""

    def stale(self) -> Sequence[Request]:
        """Its own pins that the recipe no longer asks for."""

    def record(self, pins: Lock) -> None: ...


@dataclass(frozen=True)
class Target:
    stack: Stack
    locks: Locks


class Workspace(Protocol):
    """A recipe with changes that are not saved yet. Its methods raise RecipeError."""

    def targets(self) -> Sequence[Target]: ...

    def descendants(self) -> Sequence[Target]:
        """Of the recipes that extend it, parents first."""

    def edited(self, edits: Sequence[Edit]) -> "Workspace": ...

    def save(self, root: Path, *, render_new: bool, dry_run: bool = False) -> Sequence[Path]:
        """Writes recipes and locks, and renders under `root`: all or nothing."""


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

    def kept(self) -> Iterable[Kept]: ...

    def remove(self, kept: Kept) -> None: ...

    def log_folder(self, recipe: str) -> Path:
        """The folder for the recipe's logs in this run."""

    def exclusively(self, key: str, waiting: Callable[[], None]) -> AbstractContextManager[object]:
        """Keeps other imagebuild processes from the same work. Calls `waiting` while one has it."""


@dataclass(frozen=True)
class Ports:
    engine: Engine
    registry: Registry
    sources: Sources
    host: Host
    emit: Emit
    signer: Signer | None = None
