"""`imagebuild doctor`."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from imagebuild.checks import gpus, nics
from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Argument, Option, StrPath
from imagebuild.engine.types import EngineFacts
from imagebuild.errors import AnswerIsNo, EngineError, RegistryError, SourceError
from imagebuild.host.job import Job
from imagebuild.host.retrying import Transient
from imagebuild.oci.names import MANIFEST_LABEL
from imagebuild.oci.reference import Reference, parse_image
from imagebuild.pins import origins, stated
from imagebuild.pins.target import Target
from imagebuild.pipeline import wiring
from imagebuild.results.machine import Diagnosis
from imagebuild.results.tier import GPU_TIERS
from imagebuild.services import Services
from imagebuild.sources import git
from imagebuild.steps import manifest
from imagebuild.text.table import table

_UNPACKED = 2.5
"""Roughly how many times larger a base is in the engine than in the registry."""
_WORKING_ROOM_GB = 10
_OLDEST_GIT = (2, 32)


@dataclass(frozen=True)
class DoctorRequest(requests.WithSettings):
    """It exits 1 if it cannot, and 6 with no engine.

    Examples:
      imagebuild doctor v25.11-ainic
      imagebuild doctor --image registry.example.org/ml/primus:v25.11-ainic
    """

    recipe: Annotated[
        StrPath | None,
        Argument("Check the host against this recipe.", "RECIPE", names_a_recipe=True),
    ] = None
    _: KW_ONLY
    image: Annotated[str | None, Option("Compare the host's NICs with this image.", "REF")] = None


def run(request: DoctorRequest, caller: Caller) -> Answer[list[Diagnosis]]:
    project = request.open_project(caller)
    target = None
    if request.recipe:
        recipe = project.load(str(request.recipe), request.overrides)
        target = wiring.targets(project, [recipe], writable=False)[0]
    image = parse_image(request.image, "--image") if request.image else None
    findings = list(examine(wiring.services(caller.emit), target, image))
    error = None
    if failed := [finding.name for finding in findings if finding.result == "fail"]:
        kind = EngineError if "engine" in failed else AnswerIsNo
        error = kind(f"this host is not fit to build and test: {', '.join(failed)}")
    text = table((each.result, each.name, each.detail) for each in findings)
    return Answer(findings, text, error, {"findings": findings})


def examine(
    services: Services, target: Target | None, image: Reference | None
) -> Iterator[Diagnosis]:
    """Yield a diagnosis of the engine, the disk, the programs, the GPUs and the NICs."""
    try:
        engine = services.engine.describe()
    except EngineError as error:
        engine = None
        yield Diagnosis("engine", "fail", f"{error}. {error.problems[0].remedy or ''}".strip())
    if engine:
        size = f"{engine.cores} cores, {engine.memory_gb:.0f} GB of memory"
        yield Diagnosis("engine", "pass", f"Docker {engine.version}, {size}")
        yield _disk(services, engine, target)
    yield _git(services)
    yield _program(services, "patch")

    hardware = services.host.hardware()
    if why := gpus.why_none(hardware, target.stack.gpu_targets if target else ()):
        yield Diagnosis("gpu", "warn", f"{why}: {' and '.join(GPU_TIERS)} checks are skipped")
    else:
        counted = Counter(gpu.target for gpu in hardware.gpus)
        yield Diagnosis("gpu", "pass", ", ".join(f"{n} x {name}" for name, n in counted.items()))
    found = ", ".join(f"{nic.name} ({nic.firmware})" for nic in hardware.nics)
    yield Diagnosis("rdma", "pass" if found else "warn", found or "no RDMA device on this host")

    wanted = nics.of_stack(target.stack) if target else []
    installed = ""
    if image and engine:
        wanted, installed = _nics_of(image, services)
        if not wanted:
            yield Diagnosis(
                "nic version", "warn", f"{image} does not say which NIC version it is for"
            )
    for each in nics.compare(hardware, wanted):
        if each.matches is None:
            yield Diagnosis("nic version", "warn", each.text + installed)
        else:
            yield Diagnosis(
                "nic version", "pass" if each.matches else "fail", each.text + installed
            )


def _program(services: Services, name: str) -> Diagnosis:
    if path := services.host.program(name):
        return Diagnosis(name, "pass", path)
    return Diagnosis(name, "warn", "not installed; some sources need it")


def _git(services: Services) -> Diagnosis:
    installed = _program(services, "git")
    if installed.result != "pass":
        return installed
    path = installed.detail
    needed = "git sources need {}.{} or later".format(*_OLDEST_GIT)
    try:
        version = re.search(rb"(\d+)\.(\d+)", git.run("--version", timeout=10))
    except (SourceError, Transient, OSError):
        version = None
    if version is None:
        return Diagnosis("git", "warn", f"{path} does not say its version; {needed}")
    major, minor = map(int, version.groups())
    if (major, minor) < _OLDEST_GIT:
        return Diagnosis("git", "warn", f"{path} is version {major}.{minor}; {needed}: upgrade it")
    return installed


def _disk(services: Services, engine: EngineFacts, target: Target | None) -> Diagnosis:
    free = services.host.free_gb(engine.root) if engine.root else None
    if free is None:
        return Diagnosis("disk", "warn", "the engine's disk cannot be seen from here")
    needed = float(_WORKING_ROOM_GB)
    detail = f"{free:.0f} GB free in {engine.root}"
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
                "disk",
                "fail",
                f"{detail}; the base {reference} is neither in the engine nor in its registry",
            )
        size = found.size * _UNPACKED / 1e9 if found else 0
        needed += size
        detail += f"; the base needs about {size:.0f} GB" if found else "; the base is here already"
    return Diagnosis(
        "disk",
        "pass" if free >= needed else "fail",
        f"{detail}, and a build about {_WORKING_ROOM_GB} GB",
    )


def _nics_of(image: Reference, services: Services) -> tuple[list[nics.Support], str]:
    """Return the NICs that an image is for, and its packages for them as text."""
    manifest_text: list[str] = []
    image = origins.as_published(image, services)
    if services.engine.image(str(image)):
        services.engine.run(str(image), Job(f"cat {manifest.PATH}".encode()), manifest_text.append)
    elif published := services.registry.inspect(image, "linux/amd64"):
        manifest_text.append(published.labels.get(MANIFEST_LABEL, ""))
    else:
        raise RegistryError(f"{image} is neither in the engine nor in its registry")
    try:
        described = json.loads("".join(manifest_text))
        supported = nics.of_manifest(described)
    except ValueError:
        return [], ""
    components = described["components"].values()
    for_nics = [each for each in components if each.get("nic") or each.get("nics")]
    installed = described["packages"]
    names = [name for each in for_nics for name in each["records"] if name in installed]
    packages = ", ".join(f"{name} {installed[name]}" for name in names)
    return supported, f" ({packages})" if packages else ""


doctor = Command(DoctorRequest, run)
