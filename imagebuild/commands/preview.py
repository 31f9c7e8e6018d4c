"""`plan`: what a build would do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from imagebuild.checks import definitions
from imagebuild.errors import Problem, RegistryError
from imagebuild.events import Warned
from imagebuild.executor import planning
from imagebuild.executor.cache import Cache
from imagebuild.executor.planning import Plan, Planner
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe import tags
from imagebuild.release import verdicts
from imagebuild.release.releaser import Releaser
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.steps import keys
from imagebuild.tasks import ResultBuilder, TaskLog


@dataclass(frozen=True)
class MatrixJob:
    """A compile for a CI job of its own, once those of the earlier waves are in the cache."""

    recipe: str
    step: str
    key: str
    wave: int


def preview(
    target: Target, destination: tags.Destination, cache: Cache | None, resolver: PinResolver
) -> tuple[RecipeResult, Plan | None]:
    stack, services, report, plan = (
        target.stack,
        resolver.services,
        ResultBuilder(target.stack.name),
        None,
    )
    with report.guarded():
        pins = resolver.complete(target)
        steps = keys.keyed_steps(stack, pins)
        found, earlier = None, None
        if destination.is_named(stack) and not resolver.offline:
            releaser = Releaser(stack, destination, TaskLog(services, stack.name))
            try:
                found = releaser.by_key(steps[-1].key)
                if found and verdicts.failures(found.verdict, definitions.of_stack(stack)):
                    found = None
                earlier = None if found else releaser.last_inputs()
            except RegistryError as error:
                services.emit(Warned(Problem(f"{error}; planning as if nothing were published")))
        if found:
            plan = planning.of_published(stack, pins, steps)
            report.update(image=str(found.image), digest=found.image.digest)
        else:
            plan = Planner(services.engine, cache, earlier or {}).plan(stack, pins)
            report.update(image=None if plan.to_build else plan.final.image())
            resolver.warn_of_moves(stack, pins)
        report.update(key=plan.final.key, steps=tuple(plan.actions.values()))
    return report.result, plan


def matrix(plans: Iterable[Plan]) -> Iterator[MatrixJob]:
    """Each missing compile once, however many recipes share it."""
    waves: dict[str, int] = {}
    for plan in plans:
        for keyed in plan.to_build:
            if keyed.step.component and keyed.key not in waves:
                needs = (plan.steps[name].key for name in keyed.step.imports.values())
                waves[keyed.key] = 1 + max((waves.get(key, 0) for key in needs), default=0)
                yield MatrixJob(plan.stack.name, keyed.name, keyed.key, waves[keyed.key])
