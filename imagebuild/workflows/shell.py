"""`shell`: a step's container as it is just before the step's script runs."""

from contextlib import ExitStack

from imagebuild.core import resources
from imagebuild.errors import UsageError, suggestion
from imagebuild.model.job import Job
from imagebuild.model.step import KeyedStep
from imagebuild.ports import Target
from imagebuild.workflows import planning, preparing
from imagebuild.workflows.caching import Cache
from imagebuild.workflows.compiling import Compiler
from imagebuild.workflows.pinning import Pinner
from imagebuild.workflows.planning import Plan, Planner
from imagebuild.workflows.tasks import Tasks
from imagebuild.workflows.workshop import Means, Workshop


def prepare(
    target: Target, name: str | None, command: str | None, cache: Cache | None, pinner: Pinner
) -> tuple[str, Job]:
    """A throwaway image, and what to run in it. What the step builds on is built first."""
    stack, ports = target.stack, pinner.ports
    tasks, pins = Tasks(ports, stack.name), pinner.complete(target)
    planner = Planner(ports.engine, cache)
    keyed = _chosen(planner.plan(stack, pins), name)
    plan = planner.plan(stack, pins, planning.waits_for(stack, keyed))
    with ExitStack() as sources:
        workshop = Workshop(ports, Means(cache=cache, offline=pinner.offline), sources)
        workshop.add(plan, tasks)
        workshop.run()
        workshop.require_built(plan)
        preparing.require_secrets([keyed], ports.host.environ)
        trees = preparing.unpacked_sources([keyed], pins, tasks, sources)
        bases = preparing.surveyed_bases(stack, [keyed], tasks, offline=pinner.offline)
        image = Compiler(plan, tasks, bases, trees).build_until_script(keyed)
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
