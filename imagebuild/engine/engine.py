"""The engine: Docker, or Podman through its Docker API. It is connected to on first use."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from docker.errors import NotFound

from imagebuild.engine import (
    archives,
    buildkit_cache,
    containers,
    insecure,
    inventory,
    kept_containers,
    streaming,
    terminal,
    transfers,
)
from imagebuild.engine.builders import buildkit, buildx, classic, podman
from imagebuild.engine.builders.choice import Builder as Builder
from imagebuild.engine.builders.choice import EngineTraits, StepTraits, choose
from imagebuild.engine.connection import FAULTS, Client, connect, is_remote
from imagebuild.engine.container_settings import ContainerSettings
from imagebuild.engine.containerd_store import ContainerdStore
from imagebuild.engine.kept_containers import KeptContainer
from imagebuild.engine.types import (
    Build,
    BuildFailure,
    EngineFacts,
    FileTransfer,
    Image,
    Member,
    NoSuchBuilder,
    Route,
)
from imagebuild.errors import EngineError
from imagebuild.events import Emit, Output
from imagebuild.host.job import Exit, Job
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import Layer, compressed
from imagebuild.oci.reference import Reference
from imagebuild.results.machine import StoredItem

_BUILDERS = {
    "buildkit": buildkit.build,
    "classic": classic.build,
    "buildx": buildx.build,
    "podman": podman.build,
}


class Engine:
    """A Docker engine. Its methods raise EngineError, and may be called from any thread."""

    def __init__(
        self, emit: Emit, network: str | None = None, builder: Builder | None = None
    ) -> None:
        self._builder = builder
        self._emit = emit
        self._network = network
        self._refused: set[Route] = set()
        self._connecting = threading.Lock()
        self._connected: Client | None = None

    def describe(self) -> EngineFacts:
        """Return the engine's version and resources."""
        info = self._info
        root = None if is_remote() else Path(info["DockerRootDir"])
        return EngineFacts(info["ServerVersion"], info["NCPU"], info["MemTotal"] / 2**30, root)

    def is_insecure(self, registry: str) -> bool:
        """Tell whether the engine's configuration lists the registry as insecure."""
        try:
            return insecure.is_listed(registry, self._info.get("RegistryConfig") or {})
        except EngineError:
            return False

    def image(self, name: str) -> Image | None:
        """Return the local image with this name or id, or None if there is none."""
        with self._client.doing(f"inspect {name}"):
            try:
                found = self._client.inspect_now(name)
            except NotFound:
                return None
        config = found.get("Config") or {}
        return Image(
            id=found["Id"],
            platform=f"{found.get('Os')}/{found.get('Architecture')}",
            user=config.get("User") or "",
            labels=config.get("Labels") or {},
            digests=tuple(found.get("RepoDigests") or ()),
            layers=len(found.get("RootFS", {}).get("Layers") or ()),
            volumes=tuple(config.get("Volumes") or ()),
            entry_point=tuple(config.get("Entrypoint") or ()),
            workdir=config.get("WorkingDir") or "",
            environment=tuple(config.get("Env") or ()),
            has_triggers=bool(config.get("OnBuild")),
            command=tuple(config.get("Cmd") or ()),
        )

    def digests_prove_origin(self) -> bool:
        """Tell whether `Image.digests` lists only repositories that really held the image."""
        return self._has_classic_store

    def images(self, repository: str) -> Sequence[Image]:
        """List the local images of a repository."""
        return self.images_in([repository])[repository]

    def images_in(self, repositories: Sequence[str]) -> Mapping[str, Sequence[Image]]:
        """List the local images of several repositories, with one listing for them all."""
        return inventory.listed(self._client, repositories) if repositories else {}

    def remedy_for(self, message: str) -> str | None:
        """If the message tells of a full disk, return a remedy that names the engine's folder."""
        return self._client.remedy_for(message)

    def route(self, step: StepTraits) -> Route:
        """Return the way to build such a step here. It may change once a builder is refused."""
        return choose(self._traits, step)

    def require_builder(self, step: StepTraits | None) -> None:
        """Raise an error unless the engine can build such a step, or for None a plain compile."""
        step = step or StepTraits()
        if self.route(step) == "buildx":
            buildx.require_installed(step.buildkit_reason)

    def build(self, build: Build, output: Output, route: Route) -> BuildFailure | None:
        """Build the named images, and leave nothing else behind. Return the failure, or None."""
        try:
            return _BUILDERS[route](self._client, build, self._network, output)
        except NoSuchBuilder:
            self._refused.add(route)
            raise

    def config_of(self, image: str) -> ImageConfig:
        """Return the configuration of a local image."""
        return archives.config_of(self._client, image)

    def layers_of(self, image: str) -> Sequence[str]:
        """Return the digests of a local image's layers, the lowest first."""
        return archives.layers_of(self._client, image)

    def save_layers(self, image: str, folder: Path) -> list[Layer]:
        """Write every layer of a local image into a new folder."""
        return archives.save_layers(self._client, image, folder)

    def saved(self, image: str) -> AbstractContextManager[Iterator[Member]]:
        """Stream the archive of a local image that `docker save` would write."""
        return streaming.saved(self._client, image)

    def flattened(self, image: str) -> AbstractContextManager[Iterator[Member]]:
        """Stream the files of a local image, with all of its layers applied."""
        return streaming.flattened(self._client, image)

    def load(
        self, config: ImageConfig, layers: Sequence[Layer], name: str, sources: Sequence[str] = ()
    ) -> None:
        """Create an image. `layers` must hold those of its layers that the engine lacks.

        Otherwise the error has the hexadecimal digest of the first one that is missing. `sources`
        are the images that have the other layers.
        """
        if self._traits.names_manifests:
            self._containerd_store.load(config, layers, name, sources)
            return
        if not self._has_classic_store:  # An older containerd store, too, pushes a layer as given.
            layers = [compressed(layer) for layer in layers]
        archives.load(self._client, config, layers, name)

    def loads_quickly(self, parent: str) -> bool:
        """Tell whether `load` can put a plain layer on this image, and keep all of its settings."""
        image = self.image(parent) if self._has_classic_store else None
        return image is not None and not image.has_triggers

    def run_for_files(self, image: str, job: Job, output: Output, files: FileTransfer) -> Exit:
        """Run the job as `run` does, and exchange files with its container."""
        settings = self._settings(job)
        return containers.run_for_files(self._client, image, job, settings, output, files)

    def run(self, image: str, job: Job, output: Output) -> Exit:
        """Run the job in a temporary container, bypassing the image's entry point."""
        return containers.run(self._client, image, job, self._settings(job), output)

    def interact(self, image: str, job: Job, volumes: Mapping[str, str] | None = None) -> int:
        """Run the job on the user's terminal, with each volume read-only at its folder."""
        return terminal.run(self._client, image, job, self._settings(job), volumes or {})

    def kept_container(self, name: str) -> KeptContainer:
        """Return the container of this name that stays between runs, whether or not it exists."""
        return KeptContainer(self._client, self._network, name)

    def kept_containers(self) -> Mapping[str, float]:
        """Return the name of each such container, with the time at which it was first created."""
        return kept_containers.listed(self._client)

    def name(self, image: str, name: str) -> None:
        """Give an image another name, of the form REPOSITORY:TAG."""
        with self._client.doing(f"name {image}"):
            self._client.name_image(image, name)

    def kept(self) -> Iterator[StoredItem]:
        """List the local images that imagebuild made."""
        return inventory.kept(self._client)

    def kept_by_buildkit(self, notes: Path, before: float) -> Sequence[StoredItem]:
        """List the builds in `notes` that ended before this time, with their size in the cache."""
        return buildkit_cache.kept(self._client, notes, before)

    def collect_from_buildkit(self, builds: Sequence[StoredItem]) -> Iterator[StoredItem]:
        """Remove what these builds left in BuildKit's cache. Yield each that has lost some."""
        return buildkit_cache.remove(self._client, builds)

    def collect(self, kept: StoredItem) -> None:
        """Remove an image, and the stopped containers that imagebuild made from it."""
        inventory.remove_stopped_jobs(self._client, kept.name)
        self.remove(kept.name)

    def remove(self, name: str, *, only_unnamed: bool = False) -> None:
        """Remove an image's name, and the image too if that was its last name.

        With `only_unnamed`, do nothing to an image that has a name.
        """
        with self._client.doing(f"remove {name}"), suppress(NotFound):
            if only_unnamed and self._client.inspect_image(name).get("RepoTags"):
                return
            self._client.remove_image(name)

    def discard(self, name: str) -> None:
        """Remove a temporary image if that is possible. `gc` takes one that stays."""
        with suppress(*FAULTS):
            self._client.remove_image(name)

    def options_for(self, job: Job) -> Sequence[str]:
        """Return the `docker run` options that set up a container as `run` does for the job."""
        return self._settings(job).as_options()

    def files(self, image: str, folder: str) -> Iterator[str]:
        """Yield the path of everything under `folder` in the image, except directories."""
        return iter(containers.files(self._client, image, folder))

    def pull(self, reference: Reference, output: Output, platform: str) -> None:
        """Pull an image. Raise RegistryError if the registry fails or refuses."""
        transfers.pull(self._client, reference, platform, output, self._emit)

    def push(self, image: str, reference: Reference, output: Output) -> str:
        """Push a local image to `reference`, and return the digest that the registry gave it."""
        return transfers.push(self._client, image, reference, output, self._emit)

    def cancel(self) -> None:
        """Stop the work that other threads are running. Their calls raise Interrupted."""
        if self._connected:
            self._connected.cancel()

    def require_running(self) -> None:
        """Raise Interrupted if `cancel` has been called."""
        self._client.require_running()

    def _settings(self, job: Job) -> ContainerSettings:
        has_cdi = bool(job.access and self._info.get("CDISpecDirs"))
        return ContainerSettings.of(job, self._network, engine_has_cdi=has_cdi)

    @property
    def _traits(self) -> EngineTraits:
        return EngineTraits(
            self._client.api_version,
            self._has_classic_store,
            self._is_podman,
            frozenset(self._refused),
            self._builder,
            self._network,
        )

    @cached_property
    def _containerd_store(self) -> ContainerdStore:
        return ContainerdStore(self._client)

    @cached_property
    def _has_classic_store(self) -> bool:
        has_containerd_store = "io.containerd.snapshotter" in str(self._info.get("DriverStatus"))
        return not (has_containerd_store or self._is_podman)

    @cached_property
    def _is_podman(self) -> bool:
        with self._client.doing("give its version"):
            components = self._client.version().get("Components") or ()
        return any("Podman" in component.get("Name", "") for component in components)

    @cached_property
    def _info(self) -> dict[str, Any]:
        with self._client.doing("describe itself"):
            info: dict[str, Any] = self._client.info()
        return info

    @property
    def _client(self) -> Client:
        with self._connecting:
            if self._connected is None:
                self._connected = connect()
        return self._connected
