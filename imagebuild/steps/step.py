"""A step: one engine call, from its own rendered Dockerfile."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imagebuild.oci.names import (
    LOCAL_REGISTRY,
)
from imagebuild.recipe.stack import Component, OwnDockerfile


@dataclass(frozen=True)
class Step:
    name: str
    fragment: str
    """Its stages of the Dockerfile."""
    files: Mapping[str, bytes]
    """The scripts that the fragment copies, by their path in the build context."""
    outputs: tuple[str, ...]
    """The stages to keep as images. The last is the step's result."""
    imports: Mapping[str, str] = field(default_factory=dict)
    """The stages of other steps that the fragment names, each with the step that makes it."""
    component: Component | None = None
    """What it compiles. A step without one runs in place, on the image so far."""
    labels: Mapping[str, str] = field(default_factory=dict)
    script: str = ""
    """Where its component's script lies in the container, if it runs one."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """What that script is told."""
    own: OwnDockerfile | None = None
    """If it is the user's Dockerfile, which is then the whole fragment."""
    needs_buildkit: bool = False


@dataclass(frozen=True)
class KeyedStep:
    step: Step
    key: str
    inputs: Mapping[str, str]
    """All that the key was made from."""

    @property
    def name(self) -> str:
        return self.step.name

    def image(self, stage: str | None = None) -> str:
        """The local name of one of its outputs; by default, of its result."""
        return f"{self.repository(stage)}:{self.key}"

    def repository(self, stage: str | None = None) -> str:
        return f"{LOCAL_REGISTRY}/{stage or self.step.outputs[-1]}"
