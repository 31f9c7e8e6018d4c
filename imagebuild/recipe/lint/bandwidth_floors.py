"""Finding the bandwidth floors and `network` options that no check would enforce."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from imagebuild.errors import suggestion
from imagebuild.recipe import conditions, targets
from imagebuild.recipe.document import Origin
from imagebuild.recipe.facts import facts_of_stack
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.spec import CheckSpec
from imagebuild.recipe.stack import Component, Stack
from imagebuild.results.tier import CLUSTER_TIERS

_JUDGE = "rccl-tests"
_FLOOR = re.compile(r"(?:([\w-]+)/)?([\w:+-]+)=(\d+(?:\.\d+)?)", re.ASCII)


def check(stack: Stack, merged: MergedComponent, vocabulary: Vocabulary) -> Iterator[Finding]:
    """Yield the findings for a component that has checks with `judge: rccl-tests`."""
    component = stack.components[merged.name]
    judged = [each for each in component.spec.checks if each.judge == _JUDGE]
    if not (judged or _entry_is_judged(merged)):
        return
    facts = facts_of_stack(stack)
    running = [each for each in judged if conditions.hold(each.when, facts)]
    on_one_node = [each for each in running if each.tier not in CLUSTER_TIERS]
    across_nodes = [each for each in running if each.tier in CLUSTER_TIERS]
    yield from _JudgeOption("min_busbw", on_one_node, stack, component, vocabulary).check_floors()
    yield from _JudgeOption(
        "fabric_min_busbw", across_nodes, stack, component, vocabulary
    ).check_floors()
    network = _JudgeOption("network", across_nodes, stack, component, vocabulary)
    if network.values and not across_nodes:
        yield network.no_effect_finding()


def _entry_is_judged(merged: MergedComponent) -> bool:
    checks = merged.entry.document.items_at("checks") if merged.entry else ()
    return any(each.text_at("judge") == _JUDGE for each in checks)


@dataclass(frozen=True)
class _JudgeOption:
    """An option that the rccl-tests judge reads, and the checks that it applies to."""

    name: str
    checks: Sequence[CheckSpec]
    stack: Stack
    component: Component
    vocabulary: Vocabulary

    @property
    def values(self) -> list[str]:
        return self._values_of(self.name)

    def check_floors(self) -> Iterator[Finding]:
        stated: dict[tuple[str, str], float] = {}
        for index, typed in enumerate(self.values):
            origin = self._origin(index)
            match = _FLOOR.fullmatch(typed)
            if match is None:
                remedy = "Write a floor in GB/s, as gfx950=300 or alltoall/gfx950=200."
                yield Finding(f"{self._title} cannot be '{typed}'", origin, remedy)
                continue
            collective = (match[1] or "").replace("_", "-")
            target = match[2]
            floor = float(match[3])
            if target == "native" or target not in self.vocabulary.gpu_targets:
                near = targets.without_features(target.lower())
                remedy = suggestion(near, self.vocabulary.gpu_targets - {"native"})
                message = (
                    f"{self._title} names '{target}', which is not a plain GPU name like gfx950"
                )
                yield Finding(message, origin, remedy)
            if stated.setdefault((collective, target), floor) != floor:
                message = f"{self._title} has two floors for {typed.partition('=')[0]}"
                yield Finding(message, origin, "Keep one of them.")
            if collective:
                yield from self._check_collective(collective, origin)
        if stated:
            yield from self._check_floors_apply({target for _, target in stated})

    def no_effect_finding(self) -> Finding:
        """Return the finding for an option that is set although no check reads it."""
        if self.name != "min_busbw" and self.component.options.get("fabric") is False:
            message = f"{self._title} has no effect while `fabric` is off"
            remedy = "Set `fabric: true` beside it, or remove it."
            return Finding(
                message, self._origin(), remedy, is_error=not self._may_apply_elsewhere("fabric")
            )
        message = f"{self._title} has no effect: no check of its tier has `judge: {_JUDGE}`"
        return Finding(message, self._origin(), "Add such a check, or remove it.", is_error=False)

    def _check_collective(self, collective: str, origin: Origin) -> Iterator[Finding]:
        """Yield a finding if a floor names a collective that no check runs."""
        spec = self.component.spec
        each_options = sorted({each.each for each in self.checks or spec.checks if each.each})
        collectives_run = {value for option in each_options for value in self._values_of(option)}
        known = collectives_run | {
            value for option in each_options for value in spec.choices.get(option, ())
        }
        if collective in collectives_run:
            return
        start = f"{self._title} names the collective '{collective}'"
        if collective in known:
            remedy = f"Add it to `{each_options[0]}`, or remove the floor."
            is_error = not self._may_apply_elsewhere(each_options[0])
            yield Finding(f"{start}, which no check runs", origin, remedy, is_error)
        elif collective in {name.replace("_", "-") for name in known}:
            remedy = f"Spell it with - in `{each_options[0]}`."
            yield Finding(f"{start}, which the checks spell with _", origin, remedy)
        elif each_options:
            yield Finding(f"{start}, which is unknown", origin, suggestion(collective, known))
        elif self.checks:
            remedy = "Give the check an `each`, or write the floor without a collective."
            yield Finding(f"{start}, and no check says which it runs", origin, remedy)

    def _check_floors_apply(self, named: set[str]) -> Iterator[Finding]:
        """Yield a finding if no floor would be used. `named` are the GPUs that have a floor."""
        built_for = {targets.without_features(target) for target in self.stack.gpu_targets}
        if not self.checks:
            yield self.no_effect_finding()
        elif built_for and not built_for & named:
            message = f"{self._title} has no floor for {', '.join(sorted(built_for))}"
            remedy = "Add one: floors for other GPUs do not apply to this image."
            yield Finding(message, self._origin(), remedy, is_error=False)
        elif not built_for and self.name == "fabric_min_busbw":
            message = f"{self._title} needs gpu_targets to select a floor, and there are none"
            yield Finding(message, self._origin(), "Name them, as in `gpu_targets: [gfx950]`.")

    def _may_apply_elsewhere(self, cause: str) -> bool:
        """Return whether the option is inherited, or a matrix or `--set` varies option `cause`.

        It may then have an effect in another stack, so having none here is only a warning.
        """
        file = self._origin().file
        path = ("components", self.component.name, "options", cause)
        is_varied = any(layer.get(*path) for layer in self.vocabulary.changes)
        return file is not None and (is_varied or file != self.vocabulary.files[-1].origin.file)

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
