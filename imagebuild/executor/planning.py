"""Deciding which steps have to be built, and why. Nothing is built or pulled here."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter

from imagebuild.engine.engine import Engine
from imagebuild.engine.types import Image
from imagebuild.errors import UsageError, suggestion
from imagebuild.executor import rebuilds
from imagebuild.executor.cache import Cache, Entry
from imagebuild.host.parallel import for_each
from imagebuild.oci.names import INPUTS_LABEL, KEY_LABEL
from imagebuild.pin_types import Pins
from imagebuild.recipe import layout
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.stack import Stack
from imagebuild.results.recipe_result import Action, StepResult
from imagebuild.steps import keys, reasons
from imagebuild.steps.reasons import Inputs
from imagebuild.steps.step import KeyedStep


@dataclass(frozen=True)
class Plan:
    """The steps of one stack, and for each whether it is to be built, pulled or left alone."""

    stack: Stack
    pins: Pins
    steps: Mapping[str, KeyedStep]
    actions: Mapping[str, StepResult]
    to_pull: Mapping[str, Entry] = field(default_factory=dict)
    rebuild: str | None = None
    """The step that is compiled whether or not it is cached."""

    @property
    def final(self) -> KeyedStep:
        return list(self.steps.values())[-1]

    @property
    def to_build(self) -> list[KeyedStep]:
        return [self.steps[name] for name, each in self.actions.items() if each.action == "build"]


@dataclass(frozen=True)
class Planner:
    engine: Engine
    cache: Cache | None = None
    published: Mapping[str, Inputs] = field(default_factory=dict)
    """The inputs of the last release's steps, so that a fresh machine can say what changed."""
    last_used: Callable[[str], float | None] = lambda key: 0
    """Returns when the recipe last had a step of this key, or None if it never did.

    Only a step that it has had can explain what has changed. By default all count, in no order.
    """

    def steps(self, stack: Stack, pins: Pins) -> list[KeyedStep]:
        """Return the stack's steps, each with its key and the rebuilds that it must be built on."""
        return rebuilds.counted(keys.keyed_steps(stack, pins), self.engine, self.cache)

    def plan(
        self,
        stack: Stack,
        pins: Pins,
        goals: Iterable[str] | None = None,
        *,
        rebuild: str | None = None,
        counted: Sequence[KeyedStep] | None = None,
    ) -> Plan:
        """Decide what to do for each step that `goals` need. The default goal is the last step.

        A needed step is looked for on this machine and then in the cache, and otherwise built.
        `counted` is what `steps` has returned, if it has been called already.
        """
        steps = {each.name: each for each in counted or self.steps(stack, pins)}
        needed = {list(steps)[-1]} if goals is None else set(goals)
        if unknown := needed - steps.keys():
            name = min(unknown)
            raise UsageError(f"{stack.name} has no step '{name}'", remedy=suggestion(name, steps))
        actions = {name: _planned(keyed, "cached", reasons.CACHED) for name, keyed in steps.items()}
        to_pull = {}
        to_build = []
        wave = set(needed)
        while wave:  # The cache is asked about all the steps of a wave at once.
            lacking = [
                keyed
                for name, keyed in steps.items()
                if name in wave and (name == rebuild or not is_built(keyed, self.engine))
            ]
            entries = for_each(partial(self._in_cache, stack, rebuild), lacking)
            wave = set()
            for keyed, entry in zip(lacking, entries, strict=True):
                if entry:
                    actions[keyed.name] = _planned(keyed, "cached", reasons.IN_CACHE)
                    to_pull[keyed.name] = entry
                    continue
                if keyed.name == rebuild:
                    actions[rebuild] = _planned(keyed, "build", reasons.REBUILD)
                else:
                    to_build.append(keyed)
                wave |= waits_for(stack, keyed) - needed
            needed |= wave
        images = self.engine.images_in([keyed.repository() for keyed in to_build])
        for keyed in to_build:
            earlier = self._inputs_in(keyed, images[keyed.repository()])
            reason = _superseded_by(keyed, steps, images[keyed.repository()])
            reason = reason or reasons.reason_to_build(keyed.inputs, earlier)
            actions[keyed.name] = _planned(keyed, "build", reason)
        shown = {name: actions[name] for name in steps if goals is None or name in needed}
        return Plan(stack, pins, steps, shown, to_pull, rebuild)

    def earlier_inputs(self, keyed: KeyedStep) -> Iterator[Inputs]:
        """Yield the step's inputs in the last release, then in local builds by their last use."""
        yield from self._inputs_in(keyed, self.engine.images(keyed.repository()))

    def _inputs_in(self, keyed: KeyedStep, images: Iterable[Image]) -> Iterator[Inputs]:
        if keyed.name in self.published:
            yield self.published[keyed.name]
        dated = []
        for image in images:
            with suppress(KeyError, ValueError):
                if (time := self.last_used(image.labels[KEY_LABEL])) is not None:
                    dated.append((time, json.loads(image.labels[INPUTS_LABEL])))
        yield from (inputs for _, inputs in sorted(dated, key=itemgetter(0), reverse=True))

    def _in_cache(self, stack: Stack, rebuild: str | None, keyed: KeyedStep) -> Entry | None:
        if self.cache and keyed.step.component and keyed.name != rebuild:
            return self.cache.find(keyed, stack.base.platform)
        return None


def _planned(keyed: KeyedStep, action: Action, reason: str) -> StepResult:
    return StepResult(keyed.name, keyed.key, action, reason, compiles=bool(keyed.step.component))


def _superseded_by(
    keyed: KeyedStep, steps: Mapping[str, KeyedStep], images: Iterable[Image]
) -> str | None:
    """Return the reason to build a step whose key has an image here, if a rebuild is to blame."""
    if keyed.rebuilds and any(image.labels.get(KEY_LABEL) == keyed.key for image in images):
        return reasons.superseded(name for name in steps if steps[name].key in keyed.rebuilds)
    return None


def use_mark(stack: Stack, key: str) -> str:
    """Return the name under which this machine notes that a recipe has had a step of this key."""
    return f"{key}-of-{stack.name[:100]}"


def use_marks(plan: Plan) -> Iterator[str]:
    """Yield the names under which this machine notes that the plan's steps were used."""
    for keyed in plan.steps.values():
        yield from (keyed.key, use_mark(plan.stack, keyed.key))


def of_published(stack: Stack, pins: Pins, keyed: Sequence[KeyedStep]) -> Plan:
    """Return the plan for an image that the registry already has, which builds nothing."""
    actions = {each.name: _planned(each, "cached", reasons.PUBLISHED) for each in keyed}
    return Plan(stack, pins, {each.name: each for each in keyed}, actions)


def waits_for(stack: Stack, keyed: KeyedStep) -> set[str]:
    """Return the names of the steps that must be built before this one.

    The final step also waits for components that share a folder, to compare their files.
    """
    may_clash = layout.sharing_a_folder(stack) if keyed.name == FINAL else ()
    return {*keyed.step.imports.values(), *(name for pair in may_clash for name in pair)}


def is_built(keyed: KeyedStep, engine: Engine) -> bool:
    """Tell whether the engine has every output of the step, from the same inputs and rebuilds."""
    images = (engine.image(keyed.image(stage)) for stage in keyed.step.outputs)
    inputs = keys.canonical(keyed.inputs)
    return all(
        image
        and image.labels.get(INPUTS_LABEL) == inputs
        and not keyed.is_superseded(rebuilds.of_image(image))
        for image in images
    )
