"""Finding the bandwidth floors, and the network, that no check would hold a run to."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from imagebuild.errors import suggestion
from imagebuild.recipe import conditions, targets
from imagebuild.recipe.document import Origin
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary, items
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.spec import CheckSpec
from imagebuild.recipe.stack import Component, Stack

_JUDGE = "rccl-tests"
_FLOOR = re.compile(r"(?:([\w-]+)/)?([\w:+-]+)=(\d+(?:\.\d+)?)", re.ASCII)


def check(stack: Stack, merged: MergedComponent, words: Vocabulary) -> Iterator[Finding]:
    """Yield what is wrong with the floors of a component whose checks rccl-tests judges."""
    component, facts = stack.components[merged.name], conditions.facts_of_stack(stack)
    judged = [each for each in component.spec.checks if each.judge == _JUDGE]
    if not (judged or _entry_is_judged(merged)):
        return
    running = [each for each in judged if conditions.hold(each.when, facts)]
    on_one_node = [each for each in running if each.tier != "fabric"]
    across_nodes = [each for each in running if each.tier == "fabric"]
    yield from _Option("min_busbw", on_one_node, stack, component, words).floors()
    yield from _Option("fabric_min_busbw", across_nodes, stack, component, words).floors()
    network = _Option("network", across_nodes, stack, component, words)
    if network.values and not across_nodes:
        yield network.without_a_check()


def _entry_is_judged(merged: MergedComponent) -> bool:
    checks = items(merged.entry.document.get("checks")) if merged.entry else ()
    return any(judge.text == _JUDGE for each in checks if (judge := each.get("judge")))


@dataclass(frozen=True)
class _Option:
    """An option that the judge reads, with the checks in which it does."""

    name: str
    checks: Sequence[CheckSpec]
    stack: Stack
    component: Component
    words: Vocabulary

    @property
    def values(self) -> list[str]:
        return self._values_of(self.name)

    def floors(self) -> Iterator[Finding]:
        stated: dict[tuple[str, str], float] = {}
        for index, typed in enumerate(self.values):
            origin, match = self._origin(index), _FLOOR.fullmatch(typed)
            if match is None:
                remedy = "Write a floor in GB/s, as gfx950=300 or alltoall/gfx950=200."
                yield Finding(f"{self._title} cannot be '{typed}'", origin, remedy)
                continue
            collective, target = (match[1] or "").replace("_", "-"), match[2]
            if target == "native" or target not in self.words.gpu_targets:
                near = targets.without_features(target.lower())
                remedy = suggestion(near, self.words.gpu_targets - {"native"})
                message = f"{self._title} names '{target}', which is not the plain name of a GPU"
                yield Finding(message, origin, remedy)
            if stated.setdefault((collective, target), float(match[3])) != float(match[3]):
                message = f"{self._title} has two floors for {typed.partition('=')[0]}"
                yield Finding(message, origin, "Keep one of them.")
            if collective:
                yield from self._collective(collective, origin)
        if stated:
            yield from self._unused({target for _, target in stated})

    def without_a_check(self) -> Finding:
        if self.name != "min_busbw" and self.component.options.get("fabric") is False:
            message = f"{self._title} has no effect while `fabric` is off"
            remedy = "Set `fabric: true` beside it, or remove it."
            return Finding(message, self._origin(), remedy, not self._is_shared("fabric"))
        message = f"{self._title} has no effect: no check of its tier has `judge: {_JUDGE}`"
        return Finding(message, self._origin(), "Add such a check, or remove it.", is_error=False)

    def _collective(self, collective: str, origin: Origin) -> Iterator[Finding]:
        spec = self.component.spec
        lists = sorted({each.each for each in self.checks or spec.checks if each.each})
        run = {value for option in lists for value in self._values_of(option)}
        known = run | {value for option in lists for value in spec.choices.get(option, ())}
        if collective in run:
            return
        start = f"{self._title} names the collective '{collective}'"
        if collective in known:
            remedy = f"Add it to `{lists[0]}`, or remove the floor."
            is_error = not self._is_shared(lists[0])
            yield Finding(f"{start}, which no check runs", origin, remedy, is_error)
        elif collective in {name.replace("_", "-") for name in known}:
            remedy = f"Spell it with - in `{lists[0]}`."
            yield Finding(f"{start}, which the checks spell with _", origin, remedy)
        elif lists:
            yield Finding(f"{start}, which is unknown", origin, suggestion(collective, known))
        elif self.checks:
            remedy = "Give the check an `each`, or write the floor without a collective."
            yield Finding(f"{start}, and no check says which it runs", origin, remedy)

    def _unused(self, named: set[str]) -> Iterator[Finding]:
        built_for = {targets.without_features(target) for target in self.stack.gpu_targets}
        if not self.checks:
            yield self.without_a_check()
        elif built_for and not built_for & named:
            message = f"{self._title} has no floor for {', '.join(sorted(built_for))}"
            remedy = "Add one: floors for other GPUs do not apply to this image."
            yield Finding(message, self._origin(), remedy, is_error=False)
        elif not built_for and self.name == "fabric_min_busbw":
            message = f"{self._title} is chosen by gpu_targets, and the recipe has none"
            yield Finding(message, self._origin(), "Name them, as in `gpu_targets: [gfx950]`.")

    def _is_shared(self, cause: str) -> bool:
        """Say whether the option also serves a parent, or a run with another value of `cause`."""
        file = self._origin().file
        path = ("components", self.component.name, "options", cause)
        is_varied = any(layer.get(*path) for layer in self.words.changes)
        return file is not None and (is_varied or file != self.words.files[-1].origin.file)

    def _values_of(self, option: str) -> list[str]:
        value = self.component.options.get(option, ())
        if isinstance(value, bool):
            return []
        return value.split() if isinstance(value, str) else list(value)

    def _origin(self, *index: int) -> Origin:
        path = ("components", self.component.name, "options", self.name)
        return self.stack.document.origin_of(*path, *index)

    @property
    def _title(self) -> str:
        return f"{self.component.name}'s option {self.name}"
