"""Building one recipe's steps: all that can fail quickly first, and then each on the engine."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from imagebuild.core import dockerfile, excerpt, layout, steps, survey
from imagebuild.errors import EngineError, ImagebuildError, RecipeError, StepError
from imagebuild.model.event import Noted, Warned
from imagebuild.model.result import StepResult
from imagebuild.model.step import FINAL, KeyedStep
from imagebuild.ports import Build, BuildFailure, Image
from imagebuild.workflows import planning
from imagebuild.workflows.pinning import about
from imagebuild.workflows.planning import Plan
from imagebuild.workflows.tasks import Task, Tasks

_KILLED = 137


def unpack_sources(plan: Plan, tasks: Tasks, trees: dict[str, Path], cleanup: ExitStack) -> None:
    """Adds to `trees` the patched source of each step to build, by the step's key."""
    sources = tasks.ports.sources
    for keyed in plan.to_build:
        component = keyed.step.component
        if component and component.source and keyed.key not in trees:
            tasks.ports.emit(Noted(f"{component.name}: preparing {component.source}"))
            with about(component):
                sources.fetch(component, pin := plan.pins.sources[component.name])
                trees[keyed.key] = cleanup.enter_context(sources.unpacked(component, pin))


def surveyed_base(plan: Plan, tasks: Tasks, *, offline: bool) -> Image:
    """The base, pulled if need be, once it is known that the stack can be built on it."""
    engine, pin = tasks.ports.engine, plan.pins.base
    assert pin is not None
    pinned = plan.stack.base.image.at(pin)
    base = engine.image(str(pinned)) or engine.image(pin)
    if base is None and not offline:
        with tasks.start("pull", str(pinned)) as task:
            engine.pull(pinned, task.output, plan.stack.base.platform)
        base = engine.image(str(pinned))
    if base is None:
        remedy = "Pull it, or leave out --offline."
        raise EngineError(f"the base {pinned} is not in the engine", remedy=remedy)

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
                    task.output(f"{failure.message}\n")
                    error = _explained(failure, task)
            task.result = replace(
                planned,
                action="failed" if error else "built",
                began=task.began,
                seconds=task.seconds,
                log=task.log,
            )
            return Outcome(task.result, error)

    def _job(self, keyed: KeyedStep, jobs: int) -> Build:
        step = keyed.step
        stages = {
            stage: self._id(self.plan.steps[maker].image(stage))
            for stage, maker in step.imports.items()
        }
        start = dockerfile.Start(self.base.id, self.base.user, jobs, stages)
        trees = {}
        if step.component and step.component.source:
            trees[f"{steps.home_of(step.component)}/source".lstrip("/")] = self.trees[keyed.key]
        names = {stage: keyed.image(stage) for stage in step.outputs}
        return Build(dockerfile.for_step(keyed, start), step.files, trees, names)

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


def _explained(failure: BuildFailure, task: Task) -> StepError:
    how = f" with exit status {failure.status}" if failure.status else ""
    remedy = "Finished steps are kept. Mend this one, and build again."
    if failure.status == _KILLED:
        remedy = "It was killed, probably for lack of memory. Try a lower --jobs, or --parallel 1."
    details = excerpt.of_failure(task.lines())
    return StepError(
        f"step {task.name} failed{how}", where=task.log, remedy=remedy, details=details
    )
