"""Comparing a host's NICs with those that an image is made for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from imagebuild.host.hardware import Hardware, Nic
from imagebuild.recipe.spec import NicSpec
from imagebuild.recipe.stack import Stack


@dataclass(frozen=True)
class Support:
    """One kind of NIC that a component of the image drives."""

    name: str
    spec: NicSpec
    version: str | None
    """The component's version."""

    def among(self, nics: Iterable[Nic]) -> list[Nic]:
        return [nic for nic in nics if nic.driver in (self.name, *self.spec.pci_drivers)]


@dataclass(frozen=True)
class NicMatch:
    matches: bool | None
    """None if neither a match nor a mismatch is established."""
    text: str


def of_stack(stack: Stack) -> list[Support]:
    """Return the kinds of NIC that the stack is made for."""
    return _relevant(
        support
        for each in stack.components.values()
        for support in _of_component(each.spec.nic, each.spec.nics, each.version)
    )


def of_manifest(manifest: Mapping[str, Any]) -> list[Support]:
    """Return the kinds of NIC that an image is made for."""
    found: list[Support] = []
    for each in manifest["components"].values():
        specs = {name: NicSpec(**spec) for name, spec in each.get("nics", {}).items()}
        found += _of_component(each.get("nic"), specs, each["version"])
    return _relevant(found)


def compare(hardware: Hardware, supported: Sequence[Support]) -> list[NicMatch]:
    """Compare the host's NICs with each kind that an image is made for."""
    if not any(each.spec.generic for each in supported):
        return [_compare(hardware, each) for each in supported]
    present = [each for each in supported if each.among(hardware.nics)]
    if not present:
        names = ", ".join(sorted(each.name for each in supported))
        return [NicMatch(None, f"this host has none of the NICs that the image drives: {names}")]
    compared = [_compare(hardware, each) for each in present]
    if any(each.matches for each in compared):
        # The job may well use only the NICs that match, so the others do not make the host unfit.
        return [replace(each, matches=each.matches or None) for each in compared]
    return compared


def _of_component(
    nic: str | None, nics: Mapping[str, NicSpec], version: str | None
) -> Iterator[Support]:
    short_form = {nic: NicSpec(compare="firmware")} if nic else {}
    for name, spec in (short_form | dict(nics)).items():
        yield Support(name, spec, version)


def _relevant(supported: Iterable[Support]) -> list[Support]:
    """Drop generic support if the image is made for a certain NIC, and what has no version."""
    supported = list(supported)
    specific = [each for each in supported if not each.spec.generic]
    return [
        each
        for each in specific or supported
        if each.version or each.spec.compare not in ("firmware", "module")
    ]


def _compare(hardware: Hardware, support: Support) -> NicMatch:
    name, compared = support.name, support.spec.compare
    nics = support.among(hardware.nics)
    if not nics and compared in ("firmware", "module"):
        text = f"this host has no {name} NIC, so {support.version} was compared with none"
        return NicMatch(None, text)
    if not nics:
        return NicMatch(None, f"this host has no {name} NIC, which the image is made for")
    if compared == "firmware":
        running = {nic.firmware for nic in nics}
        return _compare_versions(support, running, f"this host's {name} NICs run")
    if compared == "module":
        return _compare_module(support, hardware.modules.get(name))
    if compared == "abi":
        return _compare_abi(support, nics)
    text = f"this host has {name} NICs, but they have no version to compare with the image's"
    return NicMatch(None, text)


def _compare_module(support: Support, loaded: str | None) -> NicMatch:
    module = f"this host's {support.name} module"
    if loaded is None:
        text = f"{module} states no version, so {support.version} was compared with none"
        return NicMatch(None, text)
    return _compare_versions(support, {loaded}, f"{module} has version")


def _compare_versions(support: Support, on_host: set[str], subject: str) -> NicMatch:
    """Compare versions. `subject` is the sentence up to the host's versions."""
    version, numbers = support.version or "", support.spec.series
    if on_host == {version}:
        return NicMatch(True, f"{subject} {version}, as the image does")
    text = f"{subject} {', '.join(sorted(on_host))}, and the image has {version}"
    series = version.split(".")[:numbers]
    if numbers and all(each.split(".")[:numbers] == series for each in on_host):
        return NicMatch(None, f"{text}: they are of one series, and may work together")
    return NicMatch(False, text)


def _compare_abi(support: Support, nics: Sequence[Nic]) -> NicMatch:
    """Compare as libibverbs does, which ignores a NIC whose ABI its provider does not know."""
    driver, wanted = f"this host's {support.name} driver", support.spec.abi
    if others := sorted({str(nic.abi) for nic in nics if nic.abi not in (wanted, None)}):
        text = f"{driver} has kernel ABI {', '.join(others)}, and the image's provider has {wanted}"
        return NicMatch(False, text)
    if silent := ", ".join(nic.name for nic in nics if nic.abi is None):
        return NicMatch(None, f"{driver} states no kernel ABI for {silent}: is ib_uverbs loaded?")
    return NicMatch(True, f"{driver} has kernel ABI {wanted}, as the image's provider does")
