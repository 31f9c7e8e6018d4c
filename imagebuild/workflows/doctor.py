"""`doctor`: whether this host can build and test."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from imagebuild.core import gpus, manifest, pins
from imagebuild.errors import EngineError, RegistryError
from imagebuild.model.job import Job
from imagebuild.model.reference import Reference
from imagebuild.model.step import MANIFEST_LABEL
from imagebuild.ports import EngineFacts, Ports, Target
from imagebuild.workflows import origins

_UNPACKED = 2.5
"""Roughly how many times larger a base is in the engine than in the registry."""
_WORKING_ROOM_GB = 10


@dataclass(frozen=True)
class Finding:
    name: str
    result: Literal["pass", "warn", "fail"]
    detail: str


def examine(ports: Ports, target: Target | None, image: Reference | None) -> Iterator[Finding]:
    try:
        engine = ports.engine.describe()
    except EngineError as error:
        engine = None
        yield Finding("engine", "fail", f"{error}. {error.problems[0].remedy or ''}".strip())
    if engine:
        size = f"{engine.cores} cores, {engine.memory_gb:.0f} GB of memory"
        yield Finding("engine", "pass", f"Docker {engine.version}, {size}")
        yield _disk(ports, engine, target)
    for program in ("git", "patch"):
        found = ports.host.program(program)
        yield Finding(
            program, "pass" if found else "warn", found or "not installed; some sources need it"
        )

    hardware, targets = ports.host.hardware(), target.stack.gpu_targets if target else ()
    why = gpus.why_none(hardware, targets)
    counted = Counter(gpu.target for gpu in hardware.gpus)
    listed = ", ".join(f"{count} x {name}" for name, count in counted.items())
    yield Finding(
        "gpu", "warn" if why else "pass", f"{why}: gpu checks are skipped" if why else listed
    )
    nics = ", ".join(f"{nic.name} ({nic.firmware})" for nic in hardware.nics)
    yield Finding("rdma", "pass" if nics else "warn", nics or "no RDMA device on this host")

    wanted, installed = target.stack.nics if target else {}, ""
    if image and engine:
        wanted, installed = _nics_of(image, ports)
        if not wanted:
            yield Finding(
                "nic version", "warn", f"{image} does not say which NIC version it is for"
            )
    for matches, text in gpus.against_firmware(hardware, wanted):
        result: Literal["pass", "warn", "fail"] = (
            "warn" if matches is None else "pass" if matches else "fail"
        )
        yield Finding("nic version", result, text + installed)


def _disk(ports: Ports, engine: EngineFacts, target: Target | None) -> Finding:
    free = ports.host.free_gb(engine.root) if engine.root else None
    if free is None:
        return Finding("disk", "warn", "the engine's disk cannot be seen from here")
    needed, detail = float(_WORKING_ROOM_GB), f"{free:.0f} GB free in {engine.root}"
    if target:
        base = target.stack.base
        pin = pins.known(target.stack, target.locks.read()).base
        reference = base.image.at(pin) if pin else base.image
        try:
            is_here = ports.engine.image(str(reference))
            found = None if is_here else ports.registry.inspect(reference, base.platform)
        except RegistryError as error:
            return Finding("disk", "warn", f"{detail}; the base's size is unknown: {error}")
        if not (is_here or found):
            return Finding("disk", "fail", f"{detail}; the base {reference} is nowhere to be found")
        size = found.size * _UNPACKED / 1e9 if found else 0
        needed += size
        detail += f"; the base needs about {size:.0f} GB" if found else "; the base is here already"
    return Finding(
        "disk",
        "pass" if free >= needed else "fail",
        f"{detail}, and a build about {_WORKING_ROOM_GB} GB",
    )


def _nics_of(image: Reference, ports: Ports) -> tuple[Mapping[str, str], str]:
    """The NIC versions that an image is for, and which packages it has for them."""
    said: list[str] = []
    image = origins.as_published(image, ports)
    if ports.engine.image(str(image)):
        ports.engine.run(str(image), Job(f"cat {manifest.PATH}".encode()), said.append)
    elif published := ports.registry.inspect(image, "linux/amd64"):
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
