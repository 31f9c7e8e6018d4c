"""Building one step on the engine."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from imagebuild.engine.images import id_of
from imagebuild.engine.interface import Build, BuildFailure, Image, NoBuildKit
from imagebuild.errors import EngineError, ImagebuildError, Problem, RegistryError, StepError
from imagebuild.events import Warned
from imagebuild.executor import outputs, planning
from imagebuild.executor.appending import Appender
from imagebuild.executor.cache import Cache
from imagebuild.executor.planning import Plan
from imagebuild.host.local_path import LocalPath
from imagebuild.oci.layers import EPOCH
from imagebuild.oci.names import (
    CCACHE_REPOSITORY,
    CCACHE_STAGE,
    LOCAL_REGISTRY,
    LOG_FOLDER,
    temporary_name,
)
from imagebuild.recipe import layout
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.results.recipe_result import StepResult
from imagebuild.steps import compiler_cache, derive, keys, manifest, own_dockerfile, step_dockerfile
from imagebuild.steps.operations import Operation, files_of
from imagebuild.steps.rendering import render
from imagebuild.steps.step import KeyedStep
from imagebuild.steps.step_dockerfile import Start
from imagebuild.tasks import Task, TaskLog
from imagebuild.text import excerpt

_KILLED = 137
_FIXED_DATE = {"SOURCE_DATE_EPOCH": str(EPOCH)}
_WARNING = "imagebuild: warning: "
_MOVED_PACKAGE = "imagebuild: package: "


@dataclass(frozen=True)
class Outcome:
    result: StepResult
    error: ImagebuildError | None = None


@dataclass(frozen=True)
class StepBuilder:
    plan: Plan
    tasks: TaskLog
    bases: Mapping[str, Image]
    trees: Mapping[str, Path]
    cache: Cache | None = None
    with_ccache: bool = False

    def build(self, keyed: KeyedStep, jobs: int) -> Outcome:
        """Build the step, unless another run has built it in the meantime."""
        planned = self.plan.actions[keyed.name]
        with (
            self.tasks.start(keyed.name, planned.reason) as task,
            self.tasks.exclusively(keyed.key, task),
        ):
            if planning.is_built(keyed, self.tasks.services.engine):
                task.result = replace(planned, action="cached", reason="built by another run")
                return Outcome(task.result)
            error = self._file_clash() if keyed.name == FINAL else None
            if error is None:
                error = self._run(keyed, jobs, task)
            task.result = replace(
                planned,
                action="failed" if error else "built",
                began=task.began,
                seconds=task.seconds,
                log=task.log,
            )
            return Outcome(task.result, error)

    def build_until_script(self, keyed: KeyedStep) -> str:
        """Build the step up to its script, and return the name of that image."""
        text, stage = step_dockerfile.until_script(keyed, self._start(keyed))
        name = f"{LOCAL_REGISTRY}/image.shell:{uuid.uuid4().hex}"
        with self.tasks.start(keyed.name, "setting up its container") as task:
            job = self._job(keyed, text, keyed.step.files, {stage: name})
            if failure := self.tasks.services.engine.build(job, task.output):
                raise _step_error(failure, task, None)
        return name

    def ccache_tags(self, keyed: KeyedStep) -> tuple[str, ...]:
        """Return the tags of the step's compiler cache, or none if it uses no cache."""
        if self.with_ccache and compiler_cache.suits(keyed):
            return compiler_cache.tags(keyed, self.plan.stack.name)
        return ()

    def buildkit_reason(self, keyed: KeyedStep) -> str | None:
        """Return why the step needs BuildKit, or None if the classic builder can build it."""
        step = keyed.step
        if step.own and step.needs_buildkit:
            return "the recipe's Dockerfile has BuildKit's syntax"
        if step.needs_buildkit:
            return f"{step.name} has secrets"
        if step.own:
            base = self.bases[keyed.inputs["base"]]
            volume = own_dockerfile.volume_at_risk(
                step.own.text, base.volumes, base.workdir, base.environment
            )
            if volume:
                return f"the recipe's Dockerfile may write to the base's VOLUME {volume}"
        return None

    def _run(self, keyed: KeyedStep, jobs: int, task: Task) -> StepError | None:
        start = replace(self._start(keyed), jobs=jobs, variables=_FIXED_DATE)
        files = dict(keyed.step.files)
        if keyed.name == FINAL:
            files["manifest.json"] = manifest.with_images(
                files["manifest.json"], self._images_used()
            )
            start = replace(start, labels=manifest.as_label(files["manifest.json"]))
        if keyed is self.plan.final:
            start = replace(start, labels={**keys.labels(self.plan.steps.values()), **start.labels})
        with self._ccache(keyed, task) as earlier:
            if self.ccache_tags(keyed):
                start = replace(start, with_ccache=True, ccache=earlier)
            failure = self._build(keyed, start, files, task)
        for warning in _warnings(keyed, task):
            self.tasks.services.emit(Warned(warning))
        if failure is None:
            return None
        shell = f"imagebuild shell {self.plan.stack.name} {keyed.name}"
        return _step_error(failure, task, shell if keyed.step.script else None)

    def _build(
        self, keyed: KeyedStep, start: Start, files: Mapping[str, bytes], task: Task
    ) -> BuildFailure | None:
        """Build the step in the quickest way that the engine and the step allow."""
        services = self.tasks.services
        engine = services.engine
        step = keyed.step
        is_in_place = not (step.component or step.own)
        # A container's writes to a volume are not its image's, and only BuildKit keeps them.
        if is_in_place and engine.can_append() and not self.bases[keyed.inputs["base"]].volumes:
            with services.host.scratch_folder() as scratch:
                return Appender(keyed, start, files, engine, scratch, task.output).build()

        names = {stage: keyed.image(stage) for stage in step.outputs}
        if tags := self.ccache_tags(keyed):
            names = {CCACHE_STAGE: f"{CCACHE_REPOSITORY}:{tags[0]}", **names}
        # A user's Dockerfile may pull images, which BuildKit cannot do without the docker command.
        if engine.uses_buildkit() and not (step.own or step.needs_buildkit):
            try:
                return self._build_on_buildkit(keyed, start, files, names, task)
            except NoBuildKit:
                if engine.uses_buildkit():  # It was asked for.
                    raise
        operations = step_dockerfile.operations_to_build(keyed, start)
        context = {**files_of(operations), **files}
        return engine.build(self._job(keyed, render(operations), context, names), task.output)

    def _build_on_buildkit(
        self,
        keyed: KeyedStep,
        start: Start,
        files: Mapping[str, bytes],
        names: Mapping[str, str],
        task: Task,
    ) -> BuildFailure | None:
        services = self.tasks.services
        mount = f"--mount=type=cache,id={uuid.uuid4().hex},target={LOG_FOLDER}"
        operations = step_dockerfile.operations_to_build(keyed, replace(start, log_mount=mount))
        context = {**files_of(operations), **files}

        def build(operations: Sequence[Operation], name: str) -> BuildFailure | None:
            job = self._job(keyed, render(operations), context, {"": name})
            job = replace(job, on_buildkit=True, log_mount=mount, progress=task.say)
            return services.engine.build(job, task.output)

        if keyed.step.component is None:
            return build(operations, keyed.image())
        gathered = temporary_name()
        try:
            if failure := build(step_dockerfile.in_one_stage(operations), gathered):
                return failure
            outputs.split(gathered, names, step_dockerfile.identity(keyed), services)
        finally:
            services.engine.discard(gathered)
        return None

    @contextmanager
    def _ccache(self, keyed: KeyedStep, task: Task) -> Iterator[str | None]:
        """Yield the image id of the compiler cache to start from, or None if there is none.

        That image is removed afterwards, if the build has replaced it.
        """
        engine = self.tasks.services.engine
        tags = self.ccache_tags(keyed)
        if not tags:
            yield None
            return
        own = f"{CCACHE_REPOSITORY}:{tags[0]}"
        with self.tasks.exclusively(tags[0], task):
            if self.cache and not engine.image(own):
                try:
                    self.cache.pull_ccache(tags, self.plan.stack.base.platform, task.output)
                except RegistryError as error:
                    self._warn(f"{keyed.name} compiles without an earlier compiler cache: {error}")
            earlier = engine.image(own)
            yield earlier.id if earlier else None
            if earlier and self._id(own) != earlier.id:
                with suppress(EngineError):  # Another recipe may still use it.
                    engine.remove(earlier.id, only_unnamed=True)
            self.tasks.services.host.mark_used([tags[0]])

    def _start(self, keyed: KeyedStep) -> Start:
        base = self.bases[keyed.inputs["base"]]
        stages = {
            stage: self._id(self.plan.steps[step_name].image(stage))
            for stage, step_name in keyed.step.imports.items()
        }
        return Start(base.id, base.user, stages)

    def _job(
        self, keyed: KeyedStep, text: str, files: Mapping[str, bytes], names: Mapping[str, str]
    ) -> Build:
        component = keyed.step.component
        job = Build(text, files, {}, names, needs_buildkit=bool(self.buildkit_reason(keyed)))
        if keyed.step.own:
            images = {STACK_ARGUMENT: self._id(self.plan.steps[FINAL].image())}
            folder = LocalPath(self.trees[keyed.key])
            return replace(job, names={"": keyed.image()}, images=images, folder=folder)
        if component and component.source:
            trees = {f"{derive.home_of(component)}/source".lstrip("/"): self.trees[keyed.key]}
            job = replace(job, trees=trees)
        return replace(job, secrets=component.spec.secrets if component else ())

    def _images_used(self) -> dict[str, dict[str, str | None]]:
        """Return each component's image id, and its digest if the cache has the same image."""
        used: dict[str, dict[str, str | None]] = {}
        for name, keyed in self.plan.steps.items():
            if keyed.step.component and (image := self.tasks.services.engine.image(keyed.image())):
                used[name] = {"image": image.id, "digest": self._cached_digest(keyed, image)}
        return used

    def _cached_digest(self, keyed: KeyedStep, image: Image) -> str | None:
        """Return the digest of the step's result in the cache, if that is the same as `image`."""
        entry = self.plan.to_pull.get(keyed.name)
        if not entry and self.cache:
            try:
                entry = self.cache.find(keyed, self.plan.stack.base.platform)
            except RegistryError as error:
                self._warn(f"the manifest names no digest for {keyed.name}: {error}")
        if not entry:
            return None
        found = entry[keyed.step.outputs[-1]]
        return found.digest if image.id in (found.id, found.digest) else None

    def _warn(self, message: str) -> None:
        self.tasks.services.emit(Warned(Problem(message)))

    def _id(self, name: str) -> str:
        return id_of(name, self.tasks.services.engine)

    def _file_clash(self) -> StepError | None:
        """Return an error if two components install the same file."""
        stack = self.plan.stack
        engine = self.tasks.services.engine
        prefixes = layout.built_prefixes(stack)
        for pair in layout.sharing_a_folder(stack):
            one, other = (set(engine.files(self.plan.steps[n].image(), prefixes[n])) for n in pair)
            if both := sorted(one & other):
                more = f" and {len(both) - 1} more" if len(both) > 1 else ""
                return StepError(
                    f"{pair[0]} and {pair[1]} both install {both[0]}{more}",
                    where=stack.components[pair[1]].origin,
                    remedy="Give each its own prefix, or leave the file out of one.",
                )
        return None


def _warnings(keyed: KeyedStep, task: Task) -> Iterator[Problem]:
    """Yield the warnings that imagebuild's own scripts wrote to a step's log."""
    packages = []
    for line in task.lines():
        if line.startswith(_WARNING):
            yield Problem(excerpt.printable(line.removeprefix(_WARNING)), task.name)
        elif line.startswith(_MOVED_PACKAGE):
            packages.append(excerpt.printable(line.removeprefix(_MOVED_PACKAGE)))
    if packages and keyed.step.component is None:  # In a compile, they do not reach the image.
        message = f"step {task.name} changed packages that the image already had"
        yield Problem(message, details=tuple(packages))


def _step_error(failure: BuildFailure, task: Task, shell: str | None) -> StepError:
    """Return the error for a failed build. `shell` is the command that opens the step, if any."""
    message = f"step {task.name} failed"
    details = excerpt.of_failure(task.lines())
    if failure.status:
        message += f" with exit status {failure.status}"
    else:
        details = [*details, failure.message]
    task.output(f"{failure.message}\n")
    remedy = "Finished steps are kept."
    if failure.status == _KILLED:
        remedy = "It was killed, probably for lack of memory. Try a lower --jobs, or `alone: true`."
    elif shell:
        remedy += f" To look around in this one, run `{shell}`."
    return StepError(message, where=task.log, remedy=remedy, details=details)
