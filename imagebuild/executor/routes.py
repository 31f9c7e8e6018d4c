"""The ways to build a step: by appending layers, in one request to BuildKit, or on a builder."""

import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from imagebuild.engine.types import Build, BuildFailure, Image, NoBuildKit
from imagebuild.executor import outputs, own_image
from imagebuild.executor.appending import Appender
from imagebuild.oci.names import LOG_FOLDER, temporary_name
from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.recipe.stack import Stack
from imagebuild.services import Services
from imagebuild.steps import pip, step_dockerfile
from imagebuild.steps.operations import Operation, files_of
from imagebuild.steps.rendering import render
from imagebuild.steps.step import KeyedStep
from imagebuild.steps.step_dockerfile import StepSetup
from imagebuild.tasks import Task

_LAST_LINES = 200
_Attempt = Callable[[], BuildFailure | None]


@dataclass(frozen=True)
class Route:
    """Builds one step in the quickest way that the engine and the step allow."""

    keyed: KeyedStep
    start: StepSetup
    base: Image
    job: Build
    """The step's context and secrets. Its Dockerfile and its names depend on the way."""
    services: Services
    task: Task
    stack: Stack

    def build(self, names: Mapping[str, str]) -> BuildFailure | None:
        """Build the step, and give each of its outputs its name. Return the failure, or None."""
        if failure := self._build(names):
            said = [failure.message, *deque(self.task.lines(), _LAST_LINES)]
            return replace(failure, remedy=self.services.engine.remedy_for("".join(said)))
        return None

    def _build(self, names: Mapping[str, str]) -> BuildFailure | None:
        if self._can_append():
            return self._append()
        operations = step_dockerfile.operations_to_build(self.keyed, self.start)
        if self.keyed.step.own:
            return self._build_own(operations, names[self.keyed.name])
        return self._on_buildkit_or_else(
            lambda: self._on_buildkit(names),
            lambda: self._send(operations, replace(self.job, names=names)),
        )

    def build_until_script(self, name: str) -> BuildFailure | None:
        """Build the step up to its script, as the image `name`. Return the failure, or None."""
        text, stage = step_dockerfile.until_script(self.keyed, self.start)
        notes = self.services.host.buildkit_notes
        job = replace(self.job, dockerfile=text, names={stage: name}, notes=notes)
        engine = self.services.engine
        return self._on_buildkit_or_else(
            lambda: engine.build(replace(job, on_buildkit=True), self.task.output),
            lambda: engine.build(job, self.task.output),
        )

    def _build_own(self, operations: Sequence[Operation], name: str) -> BuildFailure | None:
        """Build the user's Dockerfile. Its image gets `name`, and so is cached, only if sound."""
        engine, unchecked = self.services.engine, temporary_name()
        try:
            failure = self._send(operations, replace(self.job, names={"": unchecked}))
            failure = failure or own_image.harm_to_rocm_packages(
                self.stack, self.job.images[STACK_ARGUMENT], unchecked, engine, self.task.output
            )
            if failure is None:
                engine.name(unchecked, name)
            return failure
        finally:
            engine.discard(unchecked)

    def _can_append(self) -> bool:
        step = self.keyed.step
        # Only BuildKit keeps what is written to a volume, and only a builder runs ONBUILD.
        needs_builder = step.component or step.own or self.base.volumes or self.base.has_triggers
        return not needs_builder and self.services.engine.can_append()

    def _append(self) -> BuildFailure | None:
        with self.services.host.scratch_folder() as scratch:
            engine, output = self.services.engine, self.task.output
            return Appender(self.keyed, self.start, self.job, engine, scratch, output).build()

    def _on_buildkit_or_else(self, on_buildkit: _Attempt, other: _Attempt) -> BuildFailure | None:
        engine = self.services.engine
        if engine.uses_buildkit() and not self.job.needs_buildkit:
            try:
                return on_buildkit()
            except NoBuildKit:
                if engine.uses_buildkit():  # --builder has asked for it.
                    raise
        return other()

    def _on_buildkit(self, names: Mapping[str, str]) -> BuildFailure | None:
        mount = f"--mount=type=cache,id={uuid.uuid4().hex},target={LOG_FOLDER}"
        start = replace(self.start, log_mount=mount)
        operations = step_dockerfile.operations_to_build(self.keyed, start)
        job = replace(self.job, on_buildkit=True, log_mount=mount, progress=self.task.say)
        if self.keyed.step.component is None:
            if self.keyed.step.pip:
                operations = pip.with_files_mounted(operations)
            return self._send(operations, replace(job, names={"": self.keyed.image()}))

        gathered = temporary_name()
        operations = step_dockerfile.in_one_stage(operations)
        try:
            if failure := self._send(operations, replace(job, names={"": gathered})):
                return failure
            outputs.split(gathered, names, step_dockerfile.identity(self.keyed), self.services)
        finally:
            self.services.engine.discard(gathered)
        return None

    def _send(self, operations: Sequence[Operation], job: Build) -> BuildFailure | None:
        files = {**files_of(operations), **job.files}
        notes = self.services.host.buildkit_notes
        job = replace(job, dockerfile=render(operations), files=files, notes=notes)
        return self.services.engine.build(job, self.task.output)
