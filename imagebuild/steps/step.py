"""A step: the operations that the engine builds in one call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from imagebuild.host.content import Content
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.pip import PipGroup
from imagebuild.recipe.stack import Component, OwnDockerfile
from imagebuild.steps import rendering
from imagebuild.steps.operations import AddLayer, From, Operation, files_of, last_run

BASE_STAGE = "image.base"
BUILDER_STAGE = "image.builder"


@dataclass(frozen=True)
class Step:
    name: str
    operations: tuple[Operation, ...]
    outputs: tuple[str, ...]
    """The stages to keep as images. The last is the step's result."""
    component: Component | None = None
    """The component that it compiles. A step without one runs in place, on the image so far."""
    labels: Mapping[str, str] = field(default_factory=dict)
    script: str = ""
    """The path in the container of its build or install script, if it runs one."""
    own: OwnDockerfile | None = None
    """The user's Dockerfile, if this is the step that builds it."""
    needs_buildkit: bool = False
    pip: PipGroup | None = None
    """The Python packages that it installs."""

    @cached_property
    def fragment(self) -> str:
        """The operations as Dockerfile text, which the step's key hashes."""
        return rendering.render(self.operations)

    @cached_property
    def files(self) -> Mapping[str, Content]:
        """The files that the step copies, by their path in the build context."""
        return files_of(self.operations)

    @cached_property
    def imports(self) -> Mapping[str, str]:
        """The stages of other steps that this one uses, each with the step that makes it."""
        if self.own:
            return {FINAL: FINAL}
        found = {}
        for operation in self.operations:
            match operation:
                case From(parent) if parent not in (BASE_STAGE, BUILDER_STAGE, "scratch"):
                    found[parent] = parent
                case AddLayer(stage, step):
                    found[stage] = step
        return found

    @cached_property
    def variables(self) -> Mapping[str, str]:
        """The environment variables that `script` gets."""
        if not self.script:
            return {}
        _, run = last_run(self.operations)
        return run.variables


@dataclass(frozen=True)
class KeyedStep:
    step: Step
    key: str
    inputs: Mapping[str, str]
    """Everything that the key was computed from."""
    rebuilds: Mapping[str, int] = field(default_factory=dict)
    """How often `--rebuild` has changed this compile, and each that the step builds on, by key."""

    @property
    def name(self) -> str:
        return self.step.name

    def is_superseded(self, rebuilds: Mapping[str, int]) -> bool:
        """Tell whether an image of this step is out of date, if it was built on these rebuilds."""
        return any(rebuilds.get(key, 0) < count for key, count in self.rebuilds.items())

    def image(self, stage: str | None = None) -> str:
        """Return the local image name of one of the step's outputs, by default of its result."""
        return f"{self.repository(stage)}:{self.key}"

    def repository(self, stage: str | None = None) -> str:
        """Return that name without its tag."""
        return f"{LOCAL_REGISTRY}/{stage or self.step.outputs[-1]}"
