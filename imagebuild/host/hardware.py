"""The GPUs and NICs of a host."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Device:
    path: str
    """The device's path inside a container."""
    source: str
    """The device's path on the host."""
    group: int


@dataclass(frozen=True)
class Gpu:
    target: str
    device: Device


@dataclass(frozen=True)
class Nic:
    name: str
    driver: str
    firmware: str
    abi: int | None = None
    """The version of the interface between its kernel driver and its verbs provider."""


@dataclass(frozen=True)
class Hardware:
    gpus: tuple[Gpu, ...] = ()
    kfd: Device | None = None
    has_cdi: bool = False
    nics: tuple[Nic, ...] = ()
    why_no_gpu: str = "no AMD GPU on this host"
    modules: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The version of each loaded kernel module that states one."""
    nic_devices: tuple[Device, ...] = ()


@dataclass(frozen=True)
class Access:
    """The devices, variables and rights that a container needs to use the host's GPUs."""

    devices: tuple[Device, ...]
    env: Mapping[str, str]
    by_cdi: bool = False
    privileged: bool = False
    nics: tuple[Device, ...] = ()
