"""One run of `dev`: the recipe's image, the kept tree, and the two put together."""

import json
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

from imagebuild.developing.tree import Result, Tree
from imagebuild.errors import Problem, SourceError
from imagebuild.events import Noted, Warned
from imagebuild.executor import for_a_shell, planning
from imagebuild.executor.executor import BuildOptions
from imagebuild.executor.planning import Plan, Planner
from imagebuild.oci import layers
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.names import INPUTS_LABEL, KEY_LABEL
from imagebuild.pin_types import Pins
from imagebuild.pins.naming import about
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe import layout
from imagebuild.recipe.stack import Component, Stack
from imagebuild.results.recipe_result import StepResult
from imagebuild.sources.kinds.path import LocalSource
from imagebuild.steps import derive, step_dockerfile
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import TaskLog


@dataclass(frozen=True)
class EditLoop:
    name: str
    """The component that is being edited."""
    source: LocalSource
    edited: Target
    """The recipe, with that source in place of the component's own."""
    written: Target
    """The recipe with the component's own source, on which the dependants are compiled."""
    resolver: PinResolver
    options: BuildOptions
    tasks: TaskLog

    def prepare(self, cleanup: ExitStack, *, fresh: bool) -> tuple[str, dict[str, str]]:
        """Compile the edits. Return an image, and the folder at which to mount each volume in it.

        Both last until `cleanup` closes.
        """
        stack = self.edited.stack
        component = stack.components[self.name]
        # With no pin for the source, the key changes with everything else that the compile gets.
        unread = replace(self.resolver, given={self.name: ""})
        pins = unread.complete(self.edited)
        keyed = next(each for each in self._planner.steps(stack, pins) if each.name == self.name)
        plan = self._plan_of_image(keyed, pins)
        self._build(plan)
        make_image = partial(self._image_for_tree, keyed, pins)
        tree = Tree(keyed, component, self.source, self.tasks, self.options.jobs, make_image)
        result = tree.update(cleanup, fresh=fresh)
        if dependants := _dependants(stack, component):
            text = f"not compiled again, though they need {self.name}: {', '.join(dependants)}"
            self.tasks.services.emit(Noted(text))
        if component.prefix and _can_be_mounted(stack, component):
            return plan.final.image(), {result.volume: component.prefix}
        return self._image_with(result, plan, cleanup), {}

    @property
    def _planner(self) -> Planner:
        return Planner(self.tasks.services.engine, self.options.cache)

    def _plan_of_image(self, keyed: KeyedStep, pins: Pins) -> Plan:
        """Plan the recipe's image, with as few compiles as possible.

        If it was last built from a folder, it is taken as it was then, whatever was edited since.
        """
        if earlier := self._last_compiled_source(keyed):
            if isinstance(self.written.stack.components[self.name].source, LocalSource):
                resolver = replace(self.resolver, given={self.name: earlier})
                return self._planner.plan(self.written.stack, resolver.complete(self.written))
            pins = replace(pins, sources={**pins.sources, self.name: earlier})
            plan = self._planner.plan(self.edited.stack, pins)
            if not plan.to_build:
                return plan
        try:
            return self._plan_as_written()
        except SourceError as error:
            if self.written.stack is self.edited.stack:
                raise
            message = f"{error}; the image is built with {self.source} instead"
            self.tasks.services.emit(Warned(Problem(message)))
            return self._planner.plan(self.edited.stack, self.resolver.complete(self.edited))

    def _plan_as_written(self) -> Plan:
        """Plan the image with the component's own source. Raise SourceError if that is not here."""
        stack = self.written.stack
        plan = self._planner.plan(stack, self.resolver.complete(self.written))
        if plan.steps[self.name] in plan.to_build:
            component = stack.components[self.name]
            with about(component):
                self.tasks.services.sources.fetch(component, plan.pins.sources[self.name])
        return plan

    def _last_compiled_source(self, keyed: KeyedStep) -> str | None:
        """Return the source's pin in the recipe's last such compile that the engine still has."""
        services = self.tasks.services
        used = services.host.used()
        found = {}
        for image in services.engine.images(keyed.repository()):
            with suppress(KeyError, ValueError):
                inputs = json.loads(image.labels[INPUTS_LABEL])
                mark = planning.use_mark(self.edited.stack, image.labels[KEY_LABEL])
                if {**inputs, "source": ""} == keyed.inputs:
                    found[used[mark]] = str(inputs["source"])
        return found[max(found)] if found else None

    def _build(self, plan: Plan) -> None:
        for_a_shell.build(plan, self.options, self.tasks)

    def _image_for_tree(self, keyed: KeyedStep, pins: Pins) -> str:
        """Build the compile up to its script, with an empty folder for its source."""
        stack, tasks = self.edited.stack, self.tasks
        plan = self._planner.plan(stack, pins, planning.waits_for(stack, keyed))
        with tasks.services.host.scratch_folder() as empty:
            trees = {keyed.key: empty}
            return for_a_shell.build_until_script(keyed, plan, trees, self.options, tasks)

    def _image_with(self, result: Result, plan: Plan, cleanup: ExitStack) -> str:
        """Make the image again from the result, for the scripts that install and finish it.

        These steps get keys that no build can come to, and their images go with `cleanup`.
        """
        services = self.tasks.services
        own = {self.name: replace(plan.steps[self.name], key=uuid.uuid4().hex)}
        for name, keyed in plan.steps.items():
            if not keyed.step.component and not own.keys().isdisjoint(keyed.step.imports.values()):
                own[name] = replace(keyed, key=uuid.uuid4().hex)
        compiled, *in_place = own.values()
        others = {name for each in in_place for name in planning.waits_for(plan.stack, each)}
        self._build(self._planner.plan(plan.stack, plan.pins, others - own.keys()))

        services.host.mark_used(each.key for each in own.values())  # for gc, if this run is killed
        for each in own.values():
            cleanup.callback(services.engine.discard, each.image())
        self._load(result, compiled, plan.final.image())
        reason = f"with the new {self.name}"
        actions = {each.name: StepResult(each.name, each.key, "build", reason) for each in in_place}
        again = Plan(plan.stack, plan.pins, {**plan.steps, **own}, actions)
        for_a_shell.build(again, replace(self.options, cache=None), self.tasks)
        return again.final.image()

    def _load(self, result: Result, keyed: KeyedStep, like: str) -> None:
        """Make the result the image of a compile, for the same platform as the image `like`."""
        engine, component = self.tasks.services.engine, self.edited.stack.components[self.name]
        folder = (component.prefix or f"{derive.home_of(component)}/out").lstrip("/")
        with self.tasks.services.host.scratch_folder() as scratch:
            top = result.save(scratch / "result.tar")
            layer = layers.reproducible(
                scratch / "result.tar",
                scratch / "layer.tar",
                lambda name: folder + name.removeprefix(top),
            )
            config = ImageConfig(engine.config_of(like).platform)
            config = config.with_labels(step_dockerfile.identity(keyed))
            engine.load(config.with_layer(layer.digest, "imagebuild dev"), [layer], keyed.image())


def _dependants(stack: Stack, component: Component) -> list[str]:
    compiled = (each for each in stack.components.values() if each.build)
    return [each.name for each in compiled if component in stack.needs_of(each)]


def _can_be_mounted(stack: Stack, component: Component) -> bool:
    """Tell whether the image has the component's prefix just as its compile leaves it."""
    is_shared = any(component.name in pair for pair in layout.sharing_a_folder(stack))
    return not (is_shared or component.spec.finish)
