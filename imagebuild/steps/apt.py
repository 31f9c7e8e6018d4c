"""An image's run-time packages, and the versions that `--refresh` gives them."""

import re
from collections.abc import Iterable, Iterator, Mapping

from imagebuild import resources
from imagebuild.host.job import Job
from imagebuild.pin_types import PinKey
from imagebuild.recipe.stack import Component, Stack

_INSTALLED = re.compile(r"Inst (\S+) (?:\[\S+\] )?\((\S+) ")
_INPUT = "package "


def of_components(components: Iterable[Component]) -> Iterator[str]:
    return (package for each in components if not each.from_base for package in each.spec.run_apt)


def of_image(stack: Stack) -> list[str]:
    return sorted({*stack.apt, *of_components(stack.components.values())})


def request(stack: Stack, base: str) -> PinKey:
    """What apt has to add depends on what the base has."""
    return PinKey("packages", f"{' '.join(of_image(stack))} on {base}")


def job(stack: Stack) -> Job:
    helper = {"_apt-install.sh": resources.script("_apt-install.sh")}
    env = {"PACKAGES": " ".join(of_image(stack))}
    return Job(resources.script("resolve-apt.sh"), env, helper, as_root=True, with_proxies=True)


def resolved(output: Iterable[str]) -> dict[str, str]:
    """The versions in what `job` printed."""
    return dict(sorted((found[1], found[2]) for found in map(_INSTALLED.match, output) if found))


def as_words(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}={version}" for name, version in versions.items()]


def from_pin(pin: str) -> dict[str, str]:
    return dict(word.split("=", 1) for word in pin.split())


def as_inputs(versions: Mapping[str, str]) -> dict[str, str]:
    return {_INPUT + name: version for name, version in versions.items()}


def from_inputs(inputs: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix(_INPUT): v for name, v in inputs.items() if name.startswith(_INPUT)}
