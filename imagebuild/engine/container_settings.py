"""How a job's container is set up: its network, its user and its access to GPUs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from docker.types import DeviceRequest, Ulimit

from imagebuild.host.job import Job

_STACK_LIMIT = 64 << 20


@dataclass(frozen=True)
class ContainerSettings:
    network: str | None
    user: str | None
    devices: tuple[str, ...] = ()
    cdi_device: str | None = None
    groups: tuple[str, ...] = ()
    ulimits: Mapping[str, int] = field(default_factory=dict)
    for_gpus: bool = False
    privileged: bool = False
    without_network: bool = False
    """Setting up a network, even `none`, takes the engine longer than a short job does."""

    @classmethod
    def of(cls, job: Job, network: str | None, *, engine_has_cdi: bool) -> "ContainerSettings":
        user = "0:0" if job.as_root else job.user
        if (access := job.access) is None:
            # A network that the user has named is still joined, to learn early whether it exists.
            is_standard = network in (None, "bridge", "default", "host", "none")
            return cls(network, user, without_network=is_standard and not job.needs_network)
        by_cdi = access.by_cdi and engine_has_cdi
        by_path = access.nics if by_cdi else (*access.devices, *access.nics)
        return cls(
            # RoCE takes its addresses from the host's interfaces.
            network or ("host" if access.nics else None),
            user,
            devices=tuple(f"{each.source}:{each.path}" for each in by_path),
            cdi_device="amd.com/gpu=all" if by_cdi else None,
            # Groups go by number: a name would be looked up in the image, which may lack `render`.
            groups=tuple(sorted({str(each.group) for each in (*access.devices, *access.nics)})),
            ulimits={"memlock": -1, "stack": _STACK_LIMIT},
            for_gpus=True,
            privileged=access.privileged,
        )

    def after_refusal(self, error: str, say: Callable[[str], object]) -> "ContainerSettings | None":
        """Return settings to try instead, if the error with which a start failed suggests any."""
        # A rootless or nested engine cannot raise memlock. GPUs within one node do not need it.
        if "memlock" not in self.ulimits or "rlimit" not in error:
            return None
        say("warning: the engine is not allowed to lift the limit on locked memory\n")
        return replace(self, ulimits={"stack": _STACK_LIMIT})

    def for_host_config(self) -> dict[str, Any]:
        """Return the settings as arguments for the SDK's `create_host_config`."""
        if not self.for_gpus:
            return {"network_mode": self.network, "shm_size": "1g"}
        cdi = DeviceRequest(driver="cdi", device_ids=[self.cdi_device or ""])
        return {
            "network_mode": self.network,
            "devices": list(self.devices),
            "device_requests": [cdi] if self.cdi_device else None,
            "group_add": list(self.groups),
            "ipc_mode": "host",
            "security_opt": ["seccomp=unconfined"],
            "ulimits": [Ulimit(name=name, soft=n, hard=n) for name, n in self.ulimits.items()],
            "privileged": self.privileged,
        }

    def as_options(self) -> list[str]:
        """Return the settings as options for `docker run`."""
        pairs = [("network", self.network), ("user", self.user), ("device", self.cdi_device)]
        pairs += [("device", each) for each in self.devices]
        pairs += [("group-add", each) for each in self.groups]
        pairs += [("ulimit", f"{name}={limit}") for name, limit in self.ulimits.items()]
        options = [f"--{name}={value}" for name, value in pairs if value]
        if self.for_gpus:
            options += ["--ipc=host", "--security-opt=seccomp=unconfined"]
        else:
            options.append("--shm-size=1g")
        if self.privileged:
            options.append("--privileged")
        return options
