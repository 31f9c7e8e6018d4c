"""A recipe once it is resolved: nothing is inherited, defaulted or templated any more."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from imagebuild.errors import Problem
from imagebuild.host.local_path import LocalPath
from imagebuild.oci.reference import Reference
from imagebuild.pin_types import PinKey
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.source import Download, GitRef, Lockable, Source
from imagebuild.recipe.spec import CheckSpec, ComponentSpec, Kind

Option = bool | str | tuple[str, ...]


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Component:
    name: str
    spec: ComponentSpec
    origin: Origin
    version: str | None
    """As it fills {version}."""
    release: str | None
    """What people call this source: its version, tag, branch or commit."""
    source: Source | None
    subdir: str | None
    patches: tuple[File, ...]
    files: tuple[File, ...]
    prefix: str | None
    """None for a system component that is not from the base."""
    needs: tuple[str, ...]
    build: str | None
    install: str | None
    env: Mapping[str, str]
    options: Mapping[str, Option]
    build_without_locations: str | None = None
    """`build` as its key has it, where that differs: a mirror must not cost a compile."""

    @property
    def kind(self) -> Kind:
        return self.spec.kind

    @property
    def from_base(self) -> bool:
        return self.spec.from_base is not None

    @property
    def is_remote(self) -> bool:
        return isinstance(self.source, Download | GitRef)

    @property
    def variable(self) -> str:
        """The stem of the variables that dependants find it by, as in RCCL_TESTS_PREFIX."""
        return self.name.upper().replace("-", "_")


@dataclass(frozen=True)
class Base:
    image: Reference
    origin: Origin
    rocm: str | None
    rocm_path: str
    platform: str

    @property
    def request(self) -> PinKey:
        return PinKey("images", str(self.image))


@dataclass(frozen=True)
class OwnDockerfile:
    text: str
    folder: LocalPath


@dataclass(frozen=True)
class Stack:
    name: str
    """The recipe's name, followed for a matrix variant by its values."""
    recipe: str
    description: str | None
    base: Base
    gpu_targets: tuple[str, ...]
    apt: tuple[str, ...]
    env: Mapping[str, str]
    labels: Mapping[str, str]
    components: Mapping[str, Component]
    """Each comes after all that it needs."""
    checks: tuple[CheckSpec, ...]
    repository: str | None
    tags: tuple[str, ...]
    document: Value
    """The merged recipe, with each value's origin."""
    builder: Base | None = None
    dockerfile: OwnDockerfile | None = None
    warnings: tuple[Problem, ...] = ()

    @property
    def images(self) -> Mapping[str, Base]:
        """What it starts from, by the key that names it in a recipe."""
        return {"base": self.base} | ({"builder": self.builder} if self.builder else {})

    def start_of(self, compiled: Component | None) -> Base:
        """What a step starts from: a compile from the builder, if there is one."""
        return self.builder if compiled and self.builder else self.base

    @property
    def requests(self) -> tuple[PinKey, ...]:
        """What its lock has to pin: all that the recipe does not pin itself."""
        sources = (each.source for each in self.components.values())
        unpinned = (s for s in sources if isinstance(s, Lockable) and s.stated_pin is None)
        images = (each.request for each in self.images.values() if not each.image.digest)
        return (*images, *(source.request for source in unpinned))

    @property
    def nics(self) -> Mapping[str, str]:
        """The firmware that the image is made for, by the NIC's driver."""
        components = self.components.values()
        return {
            each.spec.nic: each.version for each in components if each.spec.nic and each.version
        }

    def needs_of(self, component: Component) -> tuple[Component, ...]:
        """All that `component` needs, directly or not, each after its own needs."""
        return tuple(self.components[name] for name in self._all_needs[component.name])

    @cached_property
    def _all_needs(self) -> Mapping[str, tuple[str, ...]]:
        found: dict[str, tuple[str, ...]] = {}
        for name, component in self.components.items():
            reached = (other for need in sorted(component.needs) for other in (*found[need], need))
            found[name] = tuple(dict.fromkeys(reached))
        return found
