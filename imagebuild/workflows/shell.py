"""`shell`: a step's container as it is just before the step's script runs."""

from contextlib import ExitStack

from imagebuild.core import keys, resources
from imagebuild.errors import UsageError, suggestion
from imagebuild.model.job import Job
from imagebuild.model.step import KeyedStep
from imagebuild.ports import Target
from imagebuild.workflows import compiling, planning
from imagebuild.workflows.compiling import Compiler
from imagebuild.workflows.pinning import Pinner
from imagebuild.workflows.planning import Plan
from imagebuild.workflows.tasks import Tasks
from imagebuild.workflows.workshop import Limits, Workshop


def prepare(
    target: Target, name: str | None, command: str | None, pinner: Pinner
) -> tuple[str, Job]:
    """A throwaway image, and what to run in it. What the step builds on is built first."""
    stack, ports = target.stack, pinner.ports
    tasks, pins = Tasks(ports, stack.name), pinner.complete(target)
    steps = keys.keyed_steps(stack, pins)
    keyed = _chosen(planning.make(stack, pins, steps, ports), name)
    plan = planning.make(stack, pins, steps, ports, goals=planning.waits_for(stack, keyed))
    with ExitStack() as sources:
        workshop = Workshop(ports, Limits(), sources, offline=pinner.offline)
        workshop.add(plan, tasks)
        workshop.run()
        workshop.require_built(plan)
        trees = compiling.unpacked_sources([keyed], pins, tasks, sources)
        base = compiling.surveyed_base(plan, tasks, offline=pinner.offline)
        image = Compiler(plan, tasks, base, trees).build_until_script(keyed)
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
