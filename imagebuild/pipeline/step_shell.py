"""`shell`: a step's container as it is just before the step's script runs, or the image."""

import os
from contextlib import ExitStack

from imagebuild import resources
from imagebuild.checks import gpus
from imagebuild.errors import UsageError, suggestion
from imagebuild.events import Noted
from imagebuild.executor import for_a_shell, planning, preparing
from imagebuild.executor.cache import Cache
from imagebuild.executor.executor import BuildOptions
from imagebuild.executor.planning import Plan, Planner
from imagebuild.host.job import Job
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.stack import Stack
from imagebuild.services import Services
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
    preparing.require_secrets([keyed], services.host.environ)
    with ExitStack() as sources:
        trees = preparing.unpacked_sources([keyed], pins, tasks, sources)
        options = BuildOptions(cache=cache, offline=resolver.offline)
        image = for_a_shell.build_until_script(keyed, plan, trees, options, tasks)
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


def finished_image(
    target: Target, cache: Cache | None, resolver: PinResolver, shell_arguments: tuple[str, ...]
) -> str:
    """Return the name of the recipe's image, and build it first if need be."""
    stack, services = target.stack, resolver.services
    plan = Planner(services.engine, cache).plan(stack, resolver.complete(target))
    tasks = TaskLog(services, stack.name, shell_arguments=shell_arguments)
    for_a_shell.build(plan, BuildOptions(cache=cache, offline=resolver.offline), tasks)
    return plan.final.image()


def with_devices(script: str, stack: Stack, services: Services, *, privileged: bool) -> Job:
    """Return a job for a finished image, with the host's GPUs and NICs."""
    hardware = services.host.hardware()
    if stack.gpu_targets and (why := gpus.why_none(hardware, stack.gpu_targets)):
        services.emit(Noted(f"running without GPUs: {why}"))
    access = gpus.with_nics(hardware, stack.gpu_targets, privileged=privileged)
    return Job(os.fsencode(script), access.env if access else {}, access=access)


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
        raise UsageError(
            f"no step called '{name}' has a script", remedy=suggestion(name, [*scripted, FINAL])
        )
    return scripted[name]
