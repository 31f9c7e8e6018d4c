"""The apt packages of an image and its builds, their sources, and what `--refresh` gives them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from imagebuild import resources
from imagebuild.host.job import Job
from imagebuild.pin_types import PinKey, Pins
from imagebuild.recipe.stack import Component, Stack

_INSTALLED = re.compile(r"Inst (\S+) (?:\[\S+\] )?\((\S+) ")
_INPUT = "package "


def of_components(components: Iterable[Component]) -> Iterator[str]:
    """Yield the run-time packages of the components that do not come from the base."""
    for component in components:
        if not component.from_base:
            yield from component.spec.run_apt


def of_image(stack: Stack) -> list[str]:
    """Return the packages to install in the image, sorted."""
    return sorted({*stack.apt, *of_components(stack.components.values())})


def of_build(stack: Stack, component: Component) -> list[str]:
    """Return the packages to install in a component's build stage, sorted."""
    run_time = of_components([component, *stack.needs_of(component)])
    return sorted({*component.spec.build_apt, *run_time})


def arguments(stack: Stack, packages: Iterable[str]) -> tuple[str, ...]:
    """Return the words with which _apt-install.sh installs these packages."""
    return (*packages, "--install-recommends") if stack.apt_recommends else tuple(packages)


def source_files(stack: Stack, pins: Pins) -> dict[str, bytes]:
    """Return the files that give apt the recipe's sources, by their path in the build context."""
    if not stack.apt_sources:
        return {}
    files = {"scripts/_apt-sources.sh": resources.script("_apt-sources.sh")}
    lines = []
    for source in stack.apt_sources:
        if isinstance(source.key, bytes):
            files[f"apt-sources/{source.name}.apt-key"] = source.key
            key = ["-", "-"]
        else:
            key = [source.key, pins.apt_keys.get(source.name, "-")]
        words = [source.name, *key, source.url, source.suite or "-", *source.components]
        lines.append(" ".join(words) + "\n")
    return files | {"apt-sources/apt-sources.txt": "".join(lines).encode()}


def job_files(stack: Stack, pins: Pins) -> dict[str, bytes]:
    """Return the files that a job needs to install packages as a step does."""
    files = {posixpath.basename(path): each for path, each in source_files(stack, pins).items()}
    return files | {"_apt-install.sh": resources.script("_apt-install.sh")}


def request(stack: Stack, base: str) -> PinKey:
    """Return the key of the packages' pin. It names the base, which decides what apt must add."""
    return PinKey("packages", f"{' '.join(of_image(stack))} on {base}")


def job(stack: Stack, pins: Pins | None = None) -> Job:
    """Return a job that prints the versions that apt would install on the base."""
    files = job_files(stack, pins or Pins(None, {}))
    env = {"PACKAGES": " ".join(arguments(stack, of_image(stack)))}
    return Job(resources.script("resolve-apt.sh"), env, files, as_root=True, with_proxies=True)


def resolved(output: Iterable[str]) -> dict[str, str]:
    """Return each package's version from the output of `job`."""
    matches = filter(None, map(_INSTALLED.match, output))
    return dict(sorted((found[1], found[2]) for found in matches))


def as_words(versions: Mapping[str, str]) -> list[str]:
    """Return the versions as apt's NAME=VERSION arguments."""
    return [f"{name}={version}" for name, version in versions.items()]


def from_pin(pin: str) -> dict[str, str]:
    """Return the versions in a pin, which holds NAME=VERSION words."""
    return dict(word.split("=", 1) for word in pin.split())


def as_inputs(versions: Mapping[str, str]) -> dict[str, str]:
    """Return the versions as inputs of a key."""
    return {_INPUT + name: version for name, version in versions.items()}


def from_inputs(inputs: Mapping[str, str]) -> dict[str, str]:
    """Return the versions that the inputs of a key hold."""
    return {name.removeprefix(_INPUT): v for name, v in inputs.items() if name.startswith(_INPUT)}
