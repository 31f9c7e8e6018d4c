"""The GPUs and NICs of a host."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    path: str
    """As a container must see it."""
    source: str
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


@dataclass(frozen=True)
class Hardware:
    gpus: tuple[Gpu, ...] = ()
    kfd: Device | None = None
    has_cdi: bool = False
    nics: tuple[Nic, ...] = ()
    why_no_gpu: str = "no AMD GPU on this host"


@dataclass(frozen=True)
class Access:
    """What a container is given of it."""

    devices: tuple[Device, ...]
    env: Mapping[str, str]
    by_cdi: bool = False
    privileged: bool = False
