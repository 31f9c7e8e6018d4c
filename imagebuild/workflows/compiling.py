"""Building one recipe's steps: all that can fail quickly first, and then each on the engine."""

import uuid
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from imagebuild.core import dockerfile, excerpt, keys, layout, steps, survey
from imagebuild.errors import EngineError, ImagebuildError, RecipeError, StepError
from imagebuild.model.event import Noted, Warned
from imagebuild.model.lock import Pins
from imagebuild.model.result import StepResult
from imagebuild.model.stack import Stack
from imagebuild.model.step import FINAL, LOCAL_REGISTRY, KeyedStep
from imagebuild.ports import Build, BuildFailure, Image
from imagebuild.workflows import planning
from imagebuild.workflows.pinning import about
from imagebuild.workflows.planning import Plan
from imagebuild.workflows.tasks import Task, Tasks

_KILLED = 137


def unpacked_sources(
    keyed_steps: Iterable[KeyedStep], pins: Pins, tasks: Tasks, cleanup: ExitStack
) -> dict[str, Path]:
    """The patched source of each step, by its key."""
    sources, trees = tasks.ports.sources, {}
    having = [(k.key, each) for k in keyed_steps if (each := k.step.component) and each.source]
    # What is on this machine first: a missing bundle should not wait for the network.
    for key, component in sorted(having, key=lambda pair: pair[1].is_remote):
        tasks.ports.emit(Noted(f"{component.name}: preparing {component.source}"))
        with about(component):
            sources.fetch(component, pin := pins.sources[component.name])
            trees[key] = cleanup.enter_context(sources.unpacked(component, pin))
    return trees


def pulled_base(stack: Stack, pin: str, tasks: Tasks, *, offline: bool) -> Image:
    engine, pinned = tasks.ports.engine, stack.base.image.at(pin)
    base = engine.image(str(pinned)) or engine.image(pin)
    if base is None and not offline:
        with tasks.start("pull", str(pinned)) as task:
            engine.pull(pinned, task.output, stack.base.platform)
        base = engine.image(str(pinned))
    if base is None:
        remedy = "Run `imagebuild fetch`, or leave out --offline."
        raise EngineError(f"the base {pinned} is not in the engine", remedy=remedy)
    return base


def surveyed_base(plan: Plan, tasks: Tasks, *, offline: bool) -> Image:
    """The base, once it is known that the stack can be built on it."""
    assert plan.pins.base is not None
    engine = tasks.ports.engine
    base = pulled_base(plan.stack, plan.pins.base, tasks, offline=offline)
    if base.platform != plan.stack.base.platform:
        message = f"the base is for {base.platform}, and the recipe for {plan.stack.base.platform}"
        raise RecipeError(message, where=plan.stack.base.origin, remedy="Set base.platform.")

    found: list[str] = []
    try:
        status = engine.run(base.id, survey.job(plan.stack), found.append).status
    except EngineError as error:
        remedy = "A base needs bash and the GNU core utilities."
        raise EngineError(str(error), where=plan.stack.base.origin, remedy=remedy) from None
    if status != 0:
        details = excerpt.of_failure("".join(found).splitlines())
        raise EngineError(
            "cannot run a script in the base", where=plan.stack.base.origin, details=details
        )
    for warning in survey.judge(plan.stack, "".join(found)):
        tasks.ports.emit(Warned(warning))
    return base


@dataclass(frozen=True)
class Outcome:
    result: StepResult
    error: ImagebuildError | None = None


@dataclass(frozen=True)
class Compiler:
    plan: Plan
    tasks: Tasks
    base: Image
    trees: Mapping[str, Path]

    def build(self, keyed: KeyedStep, jobs: int) -> Outcome:
        ports, planned = self.tasks.ports, self.plan.actions[keyed.name]
        with self.tasks.start(keyed.name, planned.reason) as task:

            def waiting() -> None:
                ports.engine.require_running()
                task.say("another imagebuild is building this step")

            with ports.host.exclusively(keyed.key, waiting):
                if planning.is_built(keyed, ports.engine):
                    task.result = replace(planned, action="cached", reason="built by another run")
                    return Outcome(task.result)
                error = self._clash() if keyed.name == FINAL else None
                if not error and (
                    failure := ports.engine.build(self._job(keyed, jobs), task.output)
                ):
                    shell = f"imagebuild shell {self.plan.stack.name} {keyed.name}"
                    error = _explained(failure, task, shell if keyed.step.script else "")
            task.result = replace(
                planned,
                action="failed" if error else "built",
                began=task.began,
                seconds=task.seconds,
                log=task.log,
            )
            return Outcome(task.result, error)

    def build_until_script(self, keyed: KeyedStep) -> str:
        """The name of an image in which the step's script has yet to run."""
        text, stage = dockerfile.until_script(keyed, self._start(keyed, None))
        name = f"{LOCAL_REGISTRY}/image.shell:{uuid.uuid4().hex}"
        with self.tasks.start(keyed.name, "setting up its container") as task:
            job = Build(text, keyed.step.files, self._trees(keyed), {stage: name})
            if failure := self.tasks.ports.engine.build(job, task.output):
                raise _explained(failure, task, "")
        return name

    def _job(self, keyed: KeyedStep, jobs: int) -> Build:
        names = {stage: keyed.image(stage) for stage in keyed.step.outputs}
        text = dockerfile.for_step(keyed, self._start(keyed, jobs))
        return Build(text, keyed.step.files, self._trees(keyed), names)

    def _start(self, keyed: KeyedStep, jobs: int | None) -> dockerfile.Start:
        stages = {
            stage: self._id(self.plan.steps[maker].image(stage))
            for stage, maker in keyed.step.imports.items()
        }
        labels = keys.labels(self.plan.steps.values()) if keyed.name == FINAL else {}
        return dockerfile.Start(self.base.id, self.base.user, jobs, stages, labels)

    def _trees(self, keyed: KeyedStep) -> dict[str, Path]:
        component = keyed.step.component
        if component and component.source:
            return {f"{steps.home_of(component)}/source".lstrip("/"): self.trees[keyed.key]}
        return {}

    def _id(self, name: str) -> str:
        if image := self.tasks.ports.engine.image(name):
            return image.id
        raise EngineError(f"{name} was removed during the build", remedy="Run it again.")

    def _clash(self) -> StepError | None:
        stack, engine = self.plan.stack, self.tasks.ports.engine
        prefixes = layout.built_prefixes(stack)
        for pair in layout.sharing_a_folder(stack):
            one, other = (set(engine.files(self.plan.steps[n].image(), prefixes[n])) for n in pair)
            if both := sorted(one & other):
                more = f" and {len(both) - 1} more" if both[1:] else ""
                return StepError(
                    f"{pair[0]} and {pair[1]} both install {both[0]}{more}",
                    where=stack.components[pair[1]].origin,
                    remedy="Give each its own prefix, or leave the file out of one.",
                )
        return None


def _explained(failure: BuildFailure, task: Task, shell: str) -> StepError:
    details = excerpt.of_failure(task.lines()) + [failure.message] * (not failure.status)
    task.output(f"{failure.message}\n")
    how = f" with exit status {failure.status}" if failure.status else ""
    remedy = "Finished steps are kept." + f" To look around in this one, run `{shell}`." * bool(
        shell
    )
    if failure.status == _KILLED:
        remedy = "It was killed, probably for lack of memory. Try a lower --jobs, or --parallel 1."
    return StepError(
        f"step {task.name} failed{how}", where=task.log, remedy=remedy, details=details
    )
