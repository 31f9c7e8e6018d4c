"""`shell`: a step's container as it is just before the step's script runs."""

from contextlib import ExitStack

from imagebuild import resources
from imagebuild.errors import UsageError, suggestion
from imagebuild.executor import planning, preparing
from imagebuild.executor.cache import Cache
from imagebuild.executor.executor import BuildOptions, Executor
from imagebuild.executor.planning import Plan, Planner
from imagebuild.executor.step_builder import StepBuilder
from imagebuild.host.job import Job
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import TaskLog


def prepare(
    target: Target,
    name: str | None,
    command: str | None,
    cache: Cache | None,
    resolver: PinResolver,
) -> tuple[str, Job]:
    """A throwaway image, and what to run in it. What the step builds on is built first."""
    stack, services = target.stack, resolver.services
    tasks, pins = TaskLog(services, stack.name), resolver.complete(target)
    planner = Planner(services.engine, cache)
    keyed = _chosen(planner.plan(stack, pins), name)
    plan = planner.plan(stack, pins, planning.waits_for(stack, keyed))
    with ExitStack() as sources:
        executor = Executor(services, BuildOptions(cache=cache, offline=resolver.offline), sources)
        executor.add(plan, tasks)
        executor.run()
        executor.require_built(plan)
        preparing.require_secrets([keyed], services.host.environ)
        trees = preparing.unpacked_sources([keyed], pins, tasks, sources)
        bases = preparing.surveyed_bases(stack, [keyed], tasks, offline=resolver.offline)
        image = StepBuilder(plan, tasks, bases, trees).build_until_script(keyed)
    env = {**keyed.step.variables, "SCRIPT": keyed.step.script, "COMMAND": command or ""}
    subdir = keyed.step.component and keyed.step.component.subdir
    return image, Job(resources.script("shell.sh"), env | {"SUBDIR": subdir or ""})


def _chosen(plan: Plan, name: str | None) -> KeyedStep:
    """With no name, the step that a failed build stopped at."""
    scripted = {each: keyed for each, keyed in plan.steps.items() if keyed.step.script}
    if name is None:
        unbuilt = {keyed.name for keyed in plan.to_build}
        waiting = {each: planning.waits_for(plan.stack, scripted[each]) for each in scripted}
        ready = [each for each in scripted if each in unbuilt and not unbuilt & waiting[each]]
        if len(ready) != 1:
            raise UsageError(
                "name the step", remedy=f"Choose from: {', '.join(ready or scripted)}."
            )
        name = ready[0]
    if name not in scripted:
        raise UsageError(f"no step called '{name}' has a script", remedy=suggestion(name, scripted))
    return scripted[name]
