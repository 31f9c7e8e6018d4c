"""Deciding which steps have to be built, and why. Nothing is built or pulled here."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from imagebuild.core import keys, layout, plan
from imagebuild.errors import ImagebuildError, expected
from imagebuild.model.lock import Pins
from imagebuild.model.result import RecipeResult, StepResult
from imagebuild.model.stack import Stack
from imagebuild.model.step import FINAL, INPUTS_LABEL, KeyedStep
from imagebuild.ports import Engine, Ports, Target
from imagebuild.workflows.pinning import Pinner


@dataclass(frozen=True)
class Plan:
    stack: Stack
    pins: Pins
    steps: Mapping[str, KeyedStep]
    actions: Mapping[str, StepResult]

    @property
    def final(self) -> KeyedStep:
        return self.steps[FINAL]

    @property
    def to_build(self) -> list[KeyedStep]:
        return [self.steps[name] for name, each in self.actions.items() if each.action == "build"]


def plan_all(targets: Sequence[Target], pinner: Pinner, ports: Ports) -> Iterator[RecipeResult]:
    for target in targets:
        try:
            pins = pinner.complete(target)
            made = make(target.stack, pins, keys.keyed_steps(target.stack, pins), ports)
            pinner.warn_of_moves(made.stack, made.pins)
        except (ImagebuildError, OSError) as error:
            yield RecipeResult(target.stack.name, error=expected(error))
        else:
            image = None if made.to_build else made.final.image()
            steps = tuple(made.actions.values())
            yield RecipeResult(made.stack.name, made.final.key, image, steps=steps)


def published(stack: Stack, pins: Pins, keyed: Sequence[KeyedStep]) -> Plan:
    """The plan for an image that the registry has."""
    actions = {
        each.name: StepResult(each.name, each.key, "cached", plan.PUBLISHED) for each in keyed
    }
    return Plan(stack, pins, {each.name: each for each in keyed}, actions)


def make(
    stack: Stack,
    pins: Pins,
    keyed_steps: Sequence[KeyedStep],
    ports: Ports,
    goals: Iterable[str] = (FINAL,),
) -> Plan:
    steps = {each.name: each for each in keyed_steps}
    needed, actions = set(goals), {}
    for name, keyed in reversed(steps.items()):
        if name not in needed or is_built(keyed, ports.engine):
            actions[name] = StepResult(name, keyed.key, "cached", plan.CACHED)
            continue
        reason = plan.reason_to_build(keyed.inputs, _earlier_inputs(keyed, ports.engine))
        actions[name] = StepResult(name, keyed.key, "build", reason)
        needed |= waits_for(stack, keyed)
    return Plan(stack, pins, steps, dict(reversed(actions.items())))


def waits_for(stack: Stack, keyed: KeyedStep) -> set[str]:
    """The steps whose images it uses. The last also compares the files of those that may clash."""
    may_clash = layout.sharing_a_folder(stack) if keyed.name == FINAL else ()
    return {*keyed.step.imports.values(), *(name for pair in may_clash for name in pair)}


def is_built(keyed: KeyedStep, engine: Engine) -> bool:
    images = [engine.image(keyed.image(stage)) for stage in keyed.step.outputs]
    result = images[-1]
    recorded = result.labels.get(INPUTS_LABEL) if result else None
    return all(images) and recorded == keys.canonical(keyed.inputs)


def _earlier_inputs(keyed: KeyedStep, engine: Engine) -> Iterator[Mapping[str, str]]:
    for image in engine.images(keyed.repository()):
        with suppress(KeyError, ValueError):
            yield json.loads(image.labels[INPUTS_LABEL])
