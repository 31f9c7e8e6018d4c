"""What a measurement was taken on, and whether two were taken on like hardware."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from imagebuild.results.measurement import Measurement

_INSTINCT = re.compile(r"\bMI\d+[A-Z]?\b")
# What an image calls a GPU that is missing from its list of names.
_UNNAMED = re.compile(r"AMD Radeon Graphics|Device \w+")


@dataclass(frozen=True)
class Hardware:
    """What is empty is not known."""

    nodes: tuple[int, ...]
    ranks: tuple[int, ...]
    models: tuple[str, ...]
    targets: tuple[str, ...]

    @classmethod
    def of(cls, measurement: Measurement) -> "Hardware":
        return cls(
            tuple(sorted({run.hosts for run in measurement.runs if run.hosts})),
            tuple(sorted({run.ranks for run in measurement.runs if run.ranks})),
            tuple(measurement.gpu_models),
            tuple(measurement.gpu_targets),
        )

    def is_like(self, other: "Hardware") -> bool:
        """Tell whether the two agree in all that is known of both."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return all(own == theirs for own, theirs in pairs if own and theirs)

    def has_same_gpus(self, other: "Hardware") -> bool:
        """Tell whether the two are known to have one kind of GPU, and not only assumed to."""
        can_tell = (self.models and other.models) or (self.targets and other.targets)
        return bool(can_tell) and self.is_like(other)

    def __str__(self) -> str:
        ranks = " or ".join(map(str, self.ranks)) or "some"
        kind = " and ".join(self.models or self.targets) or "unnamed"
        text = f"{ranks} {kind} GPU{'s' * (self.ranks != (1,))}"
        if self.nodes:
            text += f" in {' or '.join(map(str, self.nodes))} node{'s' * (self.nodes != (1,))}"
        return text


def model(name: str) -> str:
    """Return the model in a log's name for a GPU, or "". The words around it vary with ROCm."""
    if found := _INSTINCT.search(name):
        return found[0]
    return "" if _UNNAMED.fullmatch(name.strip()) else name.strip()


def targets(env: Mapping[str, str]) -> list[str]:
    """Return the GPU targets that a check with these variables ran on, if they show that."""
    if on_this_host := env.get("GPU_TYPES"):
        return on_this_host.split(";")
    built_for = {each.split(":")[0] for each in env.get("GPU_TARGETS", "").split(";") if each}
    return [*built_for] if len(built_for) == 1 else []
