"""Reading the figures of a run. A series has one value for each round that measured it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from benchmarks.contenders import SCALED
from benchmarks.scaled import CHANGES, NEW_TOOLCHAIN, WITH_BUILDER

Series = Mapping[int, float]
"""By the number of the round."""

_WHOLE_BUILDS = ("cold", "warm/application pin", f"warm/{NEW_TOOLCHAIN}")


@dataclass(frozen=True)
class Figures:
    by_name: Mapping[str, Any]

    def rounds(self, part: str, name: str, step: str = "all") -> Series:
        """The seconds of the builds named PART/ROUND/NAME, or those of one step of them."""
        found = {}
        for full_name, figure in self.by_name.items():
            match full_name.split("/", 2):
                case [first, number, rest] if (first, rest) == (part, name) and step in figure:
                    found[int(number)] = figure[step]
        return found

    def real(self, name: str, step: str = "all") -> Series:
        figure = self.by_name.get(f"real/{name}", {})
        return {1: figure[step]} if step in figure else {}

    def tool(self, name: str) -> Series:
        found = self.by_name.get(f"tool/{name}", [])
        return dict(enumerate(found if isinstance(found, list) else [found]))

    def scaled(self, contender: str, case: str) -> Series:
        """On a fresh runner or a new base, the linear Dockerfile makes a whole build."""
        is_whole = contender == "linear" and case.startswith(("fresh/", "warm/base"))
        if is_whole and case not in _WHOLE_BUILDS:
            whole = (self.rounds("scaled", f"linear/{each}") for each in _WHOLE_BUILDS)
            return combined(lambda *seconds: median(seconds), *whole)
        return self.rounds("scaled", f"{contender}/{case}")

    def mix(self, contender: str, runner: str, *, with_builder: bool = False) -> Series:
        """A builder image changes only what a new base costs, so no other change is built twice."""
        counts = {name: change.count for name, change in CHANGES.items() if change.count}
        if with_builder:
            counts[WITH_BUILDER] = counts.pop(NEW_TOOLCHAIN)

        def weighed(*seconds: float) -> float:
            parts = zip(seconds, counts.values(), strict=True)
            return sum(each * count for each, count in parts) / sum(counts.values())

        return combined(weighed, *(self.scaled(contender, f"{runner}/{name}") for name in counts))

    def compile_time(self, change: str) -> Series:
        """Of the compiles that a change needs, as the linear Dockerfile ran them for it."""
        name = f"linear/warm/{change}"
        compiles = (self.rounds("scaled", name, SCALED + each) for each in CHANGES[change].needs)
        return combined(lambda *seconds: sum(seconds), *compiles)


def combined(function: Callable[..., float], first: Series, *others: Series) -> Series:
    """The function of each round's values, for the rounds that are in every series."""
    numbers = set(first).intersection(*others)
    return {n: function(first[n], *(each[n] for each in others)) for n in numbers}


def ratio(above: Series, below: Series) -> Series:
    return combined(lambda a, b: a / b, above, below)
