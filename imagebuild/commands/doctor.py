"""`doctor`: whether this host can build and test."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from imagebuild.checks import gpus
from imagebuild.engine.interface import EngineFacts
from imagebuild.errors import EngineError, RegistryError
from imagebuild.host.job import Job
from imagebuild.oci.names import MANIFEST_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.pins import origins, stated
from imagebuild.pins.target import Target
from imagebuild.services import Services
from imagebuild.steps import manifest

_UNPACKED = 2.5
"""Roughly how many times larger a base is in the engine than in the registry."""
_WORKING_ROOM_GB = 10


@dataclass(frozen=True)
class Diagnosis:
    name: str
    result: Literal["pass", "warn", "fail"]
    detail: str


def examine(
    services: Services, target: Target | None, image: Reference | None
) -> Iterator[Diagnosis]:
    try:
        engine = services.engine.describe()
    except EngineError as error:
        engine = None
        yield Diagnosis("engine", "fail", f"{error}. {error.problems[0].remedy or ''}".strip())
    if engine:
        size = f"{engine.cores} cores, {engine.memory_gb:.0f} GB of memory"
        yield Diagnosis("engine", "pass", f"Docker {engine.version}, {size}")
        yield _disk(services, engine, target)
    for program in ("git", "patch"):
        found = services.host.program(program)
        yield Diagnosis(
            program, "pass" if found else "warn", found or "not installed; some sources need it"
        )

    hardware, targets = services.host.hardware(), target.stack.gpu_targets if target else ()
    why = gpus.why_none(hardware, targets)
    counted = Counter(gpu.target for gpu in hardware.gpus)
    listed = ", ".join(f"{count} x {name}" for name, count in counted.items())
    yield Diagnosis(
        "gpu", "warn" if why else "pass", f"{why}: gpu checks are skipped" if why else listed
    )
    nics = ", ".join(f"{nic.name} ({nic.firmware})" for nic in hardware.nics)
    yield Diagnosis("rdma", "pass" if nics else "warn", nics or "no RDMA device on this host")

    wanted, installed = target.stack.nics if target else {}, ""
    if image and engine:
        wanted, installed = _nics_of(image, services)
        if not wanted:
            yield Diagnosis(
                "nic version", "warn", f"{image} does not say which NIC version it is for"
            )
    for matches, text in gpus.against_firmware(hardware, wanted):
        result: Literal["pass", "warn", "fail"] = (
            "warn" if matches is None else "pass" if matches else "fail"
        )
        yield Diagnosis("nic version", result, text + installed)


def _disk(services: Services, engine: EngineFacts, target: Target | None) -> Diagnosis:
    free = services.host.free_gb(engine.root) if engine.root else None
    if free is None:
        return Diagnosis("disk", "warn", "the engine's disk cannot be seen from here")
    needed, detail = float(_WORKING_ROOM_GB), f"{free:.0f} GB free in {engine.root}"
    if target:
        base = target.stack.base
        pin = stated.known(target.stack, target.locks.read()).base
        reference = base.image.at(pin) if pin else base.image
        try:
            is_here = services.engine.image(str(reference))
            found = None if is_here else services.registry.inspect(reference, base.platform)
        except RegistryError as error:
            return Diagnosis("disk", "warn", f"{detail}; the base's size is unknown: {error}")
        if not (is_here or found):
            return Diagnosis(
                "disk", "fail", f"{detail}; the base {reference} is nowhere to be found"
            )
        size = found.size * _UNPACKED / 1e9 if found else 0
        needed += size
        detail += f"; the base needs about {size:.0f} GB" if found else "; the base is here already"
    return Diagnosis(
        "disk",
        "pass" if free >= needed else "fail",
        f"{detail}, and a build about {_WORKING_ROOM_GB} GB",
    )


def _nics_of(image: Reference, services: Services) -> tuple[Mapping[str, str], str]:
    """The NIC versions that an image is for, and which packages it has for them."""
    said: list[str] = []
    image = origins.as_published(image, services)
    if services.engine.image(str(image)):
        services.engine.run(str(image), Job(f"cat {manifest.PATH}".encode()), said.append)
    elif published := services.registry.inspect(image, "linux/amd64"):
        said.append(published.labels.get(MANIFEST_LABEL, ""))
    else:
        raise RegistryError(f"{image} is neither in the engine nor in its registry")
    try:
        described = json.loads("".join(said))
    except ValueError:
        return {}, ""
    for_nics = [each for each in described["components"].values() if each.get("nic")]
    names = (name for each in for_nics for name in each["records"] if name in described["packages"])
    packages = ", ".join(f"{name} {described['packages'][name]}" for name in names)
    nics = {each["nic"]: each["version"] for each in for_nics if each["version"]}
    return nics, f" ({packages})" if packages else ""
