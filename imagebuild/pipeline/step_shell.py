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
from imagebuild.steps import environment
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import TaskLog


def prepare(
    target: Target,
    name: str | None,
    command: str | None,
    cache: Cache | None,
    resolver: PinResolver,
    shell_arguments: tuple[str, ...] = (),
) -> tuple[str, Job]:
    """Build a step up to its script. Return that temporary image and the job to run in it.

    The steps that it depends on are built first.
    """
    stack = target.stack
    services = resolver.services
    tasks = TaskLog(services, stack.name, shell_arguments=shell_arguments)
    pins = resolver.complete(target)
    planner = Planner(services.engine, cache)
    keyed = _choose_step(planner.plan(stack, pins), name)
    plan = planner.plan(stack, pins, planning.waits_for(stack, keyed))
    with ExitStack() as sources:
        executor = Executor(services, BuildOptions(cache=cache, offline=resolver.offline), sources)
        executor.add(plan, tasks)
        executor.run()
        executor.require_built(plan)
        preparing.require_secrets([keyed], services.host.environ)
        trees = preparing.unpacked_sources([keyed], pins, tasks, sources)
        bases = preparing.surveyed_bases(stack, [keyed], tasks, offline=resolver.offline)
        pip_files = preparing.pip_files([keyed], pins, tasks)
        builder = StepBuilder(plan, tasks, bases, trees, pip_files=pip_files)
        image = builder.build_until_script(keyed)
    step = keyed.step
    subdir = step.component.subdir if step.component else None
    env = {
        **environment.FIXED_DATE,
        **step.variables,
        "SCRIPT": step.script,
        "COMMAND": command or "",
        "SUBDIR": subdir or "",
    }
    return image, Job(resources.script("shell.sh"), env)


def _choose_step(plan: Plan, name: str | None) -> KeyedStep:
    """Return the named step or, with no name, the step that a failed build stopped at."""
    scripted = {keyed.name: keyed for keyed in plan.steps.values() if keyed.step.script}
    if name is None:
        unbuilt = {keyed.name for keyed in plan.to_build}
        ready = [
            keyed.name
            for keyed in scripted.values()
            if keyed.name in unbuilt and unbuilt.isdisjoint(planning.waits_for(plan.stack, keyed))
        ]
        if len(ready) != 1:
            raise UsageError(
                "cannot tell which step to open, so name the step",
                remedy=f"Choose from: {', '.join(ready or scripted)}.",
            )
        name = ready[0]
    if name not in scripted:
        raise UsageError(f"no step called '{name}' has a script", remedy=suggestion(name, scripted))
    return scripted[name]
