"""Containers that stay between runs, each with an image and volumes that bear its name."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from docker.errors import NotFound

from imagebuild.engine import containers
from imagebuild.engine.connection import FAULTS, Client
from imagebuild.engine.container_settings import ContainerSettings
from imagebuild.errors import EngineError
from imagebuild.events import Output
from imagebuild.host.job import NO_DEADLINE, Job
from imagebuild.oci.names import LOCAL_REGISTRY

_LABEL = "imagebuild.tree"


@dataclass(frozen=True)
class KeptContainer:
    client: Client
    network: str | None
    name: str

    @property
    def image(self) -> str:
        return f"{LOCAL_REGISTRY}/image.dev:{self.name}"

    def volume(self, number: int) -> str:
        return f"{self.name}-{number}"

    def id(self) -> str | None:
        """Return its id, or None if it does not exist. Stop it if a killed run left it running."""
        with self.client.doing(f"inspect {self.name}"), suppress(NotFound):
            found = self.client.inspect_container(self.name)
            if found["State"]["Running"]:
                self.client.stop(self.name, timeout=0)
            return str(found["Id"])
        return None

    def create(
        self, image: str, script: str, env: Mapping[str, str], work: str, shared: Sequence[str]
    ) -> str:
        """Create it anew, to run `script` at each start, and return its id.

        The folder `work` is a volume that goes with it. Each folder of `shared` has the volume of
        that number, which other containers may mount, and which keeps what it held.
        """
        client = self.client
        job = Job(b"", timeout=NO_DEADLINE, as_root=True, with_proxies=True)
        settings = ContainerSettings.of(job, self.network, engine_has_cdi=False)
        config = containers.configuration(client, job, settings)
        config["host_config"]["Binds"] = [f"{self.volume(n)}:{to}" for n, to in enumerate(shared)]
        config |= {"command": [script], "environment": dict(env), "volumes": [work]}
        with client.doing(f"create {self.name}"):
            with suppress(NotFound):
                client.remove_container(self.name, v=True, force=True)
            # `listed` goes by the volumes, so they come first.
            for number in range(len(shared)):
                client.create_volume(self.volume(number), labels={_LABEL: self.name})
            client.name_image(image, self.image)
            return str(client.create_container(self.image, name=self.name, **config)["Id"])

    def run(self, archive: Path, output: Output) -> int | None:
        """Unpack a tar archive at its root, run its script, and return the exit status."""
        with self.client.doing(f"run {self.name}"):
            with archive.open("rb") as content:
                self.client.put_archive(self.name, "/", content)
            try:
                return containers.follow(self.client, self.name, NO_DEADLINE, output).status
            except BaseException:
                with suppress(*FAULTS):
                    self.client.kill(self.name)
                raise

    def save(self, folder: str, archive: Path) -> None:
        """Write one of its folders as a tar archive."""
        with self.client.doing(f"read {self.name}"):
            containers.save_folder(self.client, self.name, folder, archive)

    def remove(self) -> None:
        """Remove it with its image and its volumes, unless a container is using one of those."""
        client = self.client
        with client.doing(f"remove {self.name}"):
            listed = client.volumes({"label": f"{_LABEL}={self.name}"})["Volumes"] or ()
            volumes = [volume["Name"] for volume in listed]
            users = client.containers(all=True, filters={"volume": volumes}) if volumes else []
            if any(user["State"] == "running" for user in users):
                raise EngineError(f"{self.name} is in use")
            for user in users:
                client.remove_container(user["Id"], v=True)
            with suppress(NotFound):
                client.remove_image(self.image)
            for volume in volumes:
                client.remove_volume(volume)


def listed(client: Client) -> dict[str, float]:
    """Return the name of each kept container, with the time at which it was first created."""
    with client.doing("list volumes"):
        volumes = client.volumes({"label": _LABEL})["Volumes"] or ()
    return {
        volume["Labels"][_LABEL]: datetime.fromisoformat(volume["CreatedAt"]).timestamp()
        for volume in volumes
    }
