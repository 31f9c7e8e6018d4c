"""Building a step by the route that is chosen for it."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from imagebuild.engine.builders.choice import StepTraits
from imagebuild.engine.types import Build, BuildFailure, NoSuchBuilder, OnlyUnpacked, Route
from imagebuild.executor import outputs, own_image, source_layer
from imagebuild.executor.appending import Appender
from imagebuild.executor.shared_layers import SharedLayer
from imagebuild.oci.names import LOG_FOLDER, temporary_name
from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.recipe.stack import Stack
from imagebuild.services import Services
from imagebuild.steps import pip, step_dockerfile
from imagebuild.steps.operations import AddSource, Operation, files_of
from imagebuild.steps.rendering import render
from imagebuild.steps.step import KeyedStep
from imagebuild.steps.step_dockerfile import StepSetup
from imagebuild.tasks import Task

_LAST_LINES = 200


@dataclass(frozen=True)
class ReadyStep:
    """A step with all that its build needs."""

    keyed: KeyedStep
    start: StepSetup
    traits: StepTraits
    job: Build
    """The step's context and secrets. Its Dockerfile and its names depend on the route."""
    services: Services
    task: Task
    stack: Stack
    shared: SharedLayer | None = None

    def build(self, names: Mapping[str, str]) -> BuildFailure | None:
        """Build the step, and give each of its outputs its name. Return the failure, or None."""
        if failure := self._by_chosen_route(self.traits, partial(self._build, names)):
            said = [failure.message, *deque(self.task.lines(), _LAST_LINES)]
            return replace(failure, remedy=self.services.engine.remedy_for("".join(said)))
        return None

    def build_until_script(self, name: str) -> BuildFailure | None:
        """Build the step up to its script, as the image `name`. Return the failure, or None."""
        text, stage = step_dockerfile.until_script(self.keyed, self.start)
        job = replace(self.job, dockerfile=text, names={stage: name})
        attempt = partial(self.services.engine.build, job, self.task.output)
        return self._by_chosen_route(replace(self.traits, can_be_appended=False), attempt)

    def _by_chosen_route(
        self, traits: StepTraits, attempt: Callable[[Route], BuildFailure | None]
    ) -> BuildFailure | None:
        """Make the attempt, and make it again if that route is closed and there is another."""
        route = self.services.engine.route(traits)
        try:
            return attempt(route)
        except NoSuchBuilder:
            if self.services.engine.route(traits) == route:
                raise
        except OnlyUnpacked:
            if route != "append":
                raise
            traits = replace(traits, can_be_appended=False)
            if self.shared:
                self.shared.was_used = False
        return self._by_chosen_route(traits, attempt)

    def _build(self, names: Mapping[str, str], route: Route) -> BuildFailure | None:
        if route == "append":
            return self._append()
        if route == "buildkit" and not self.keyed.step.own:
            with self._with_source_in_base() as ready:
                return ready._on_buildkit(names)
        start = replace(self.start, announces_failure=route == "buildx")
        operations = step_dockerfile.operations_to_build(self.keyed, start)
        if self.keyed.step.own:
            return self._build_own(operations, names[self.keyed.name], route)
        return self._send(operations, replace(self.job, names=names), route)

    def _build_own(
        self, operations: Sequence[Operation], name: str, route: Route
    ) -> BuildFailure | None:
        """Build the user's Dockerfile. Its image gets `name`, and so is cached, only if sound."""
        engine, unchecked = self.services.engine, temporary_name()
        try:
            failure = self._send(operations, replace(self.job, names={"": unchecked}), route)
            failure = failure or own_image.harm_to_rocm_packages(
                self.stack, self.job.images[STACK_ARGUMENT], unchecked, engine, self.task.output
            )
            if failure is None:
                engine.name(unchecked, name)
            return failure
        finally:
            engine.discard(unchecked)

    def _append(self) -> BuildFailure | None:
        with self.services.host.scratch_folder() as scratch:
            engine, output = self.services.engine, self.task.output
            return Appender(
                self.keyed, self.start, self.job, engine, scratch, output, self.shared
            ).build()

    @contextmanager
    def _with_source_in_base(self) -> Iterator["ReadyStep"]:
        """Yield the step with its source as a layer, if that is quicker, and otherwise as it is."""
        added = (op.folder for op in self.keyed.step.operations if isinstance(op, AddSource))
        folder = next(added, "").lstrip("/")
        trees = dict(self.job.trees)
        source = trees.pop(folder, None) if self.keyed.step.component else None
        engine = self.services.engine
        if not (source and engine.loads_quickly(self.start.base) and source_layer.suits(source)):
            yield self
            return
        with source_layer.on_base(self.start.base, source, folder, self.services) as base:
            start = replace(self.start, base=base, has_source=True)
            yield replace(self, start=start, job=replace(self.job, trees=trees))

    def _on_buildkit(self, names: Mapping[str, str]) -> BuildFailure | None:
        mount = f"--mount=type=cache,id={uuid.uuid4().hex},target={LOG_FOLDER}"
        start = replace(self.start, log_mount=mount)
        operations = step_dockerfile.operations_to_build(self.keyed, start)
        job = replace(self.job, log_mount=mount, progress=self.task.say)
        if self.keyed.step.component is None:
            if self.keyed.step.pip:
                operations = pip.with_files_mounted(operations)
            return self._send(operations, replace(job, names={"": self.keyed.image()}), "buildkit")

        gathered = temporary_name()
        operations, ccache_folder = step_dockerfile.in_one_stage(operations)
        try:
            if failure := self._send(operations, replace(job, names={"": gathered}), "buildkit"):
                return failure
            labels = step_dockerfile.identity(self.keyed)
            outputs.split(gathered, ccache_folder, names, labels, self.services)
        finally:
            self.services.engine.discard(gathered)
        return None

    def _send(
        self, operations: Sequence[Operation], job: Build, route: Route
    ) -> BuildFailure | None:
        files = {**files_of(operations), **job.files}
        job = replace(job, dockerfile=render(operations), files=files)
        return self.services.engine.build(job, self.task.output, route)
