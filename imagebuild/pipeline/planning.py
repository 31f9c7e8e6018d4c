"""The first half of a build, which is all that `plan` runs: pins, keys, registry and plan."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

from imagebuild.checks import definitions
from imagebuild.errors import Problem, RegistryError
from imagebuild.events import Warned
from imagebuild.executor import planning
from imagebuild.executor.cache import Cache
from imagebuild.executor.planning import Plan, Planner
from imagebuild.pin_types import Pins
from imagebuild.pins import locks, refreshing
from imagebuild.pins.refreshing import Refresher
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe import package_lists, tags
from imagebuild.recipe.layout import PACKAGE_STEPS
from imagebuild.recipe.stack import Stack
from imagebuild.release import verdicts
from imagebuild.release.published import Candidate
from imagebuild.release.releaser import Releaser
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.steps import keys, manifest
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import ResultBuilder, TaskLog


@dataclass(frozen=True)
class InRegistry:
    """What the registry holds for an image's key."""

    candidate: Candidate | None = None
    last_inputs: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """If there is no candidate: the inputs of the last release, to explain each rebuild."""


@dataclass(frozen=True)
class RecipePlanner:
    """Plans one recipe, for `plan` and for `build`."""

    target: Target
    resolver: PinResolver
    cache: Cache | None
    tasks: TaskLog
    report: ResultBuilder
    refresher: Refresher | None = None

    def plan(
        self, look_up: Callable[[KeyedStep], InRegistry], only: tuple[str, ...] = ()
    ) -> tuple[Plan, Candidate | None]:
        """Return the plan, and the candidate if `look_up` finds one for the image's last step."""
        stack, pins = self.target.stack, self.pins
        steps = self._planner.steps(stack, pins)
        found = look_up(steps[-1])
        if found.candidate:
            return planning.of_published(stack, pins, steps), found.candidate
        planner = replace(self._planner, published=found.last_inputs)
        plan = planner.plan(stack, pins, only or None, counted=steps)
        self.resolver.warn_of_moves(stack, pins)
        system = package_lists.system_of(stack, pins)
        if self.refresher and (step := plan.steps.get(PACKAGE_STEPS[system])):
            moved = refreshing.package_moves(system, pins.packages, planner.earlier_inputs(step))
            self.report.update(moved=(*self.report.result.moved, *moved))
        return plan, None

    def plan_rebuild(self, name: str) -> Plan:
        """Return the plan that compiles one step, whether or not it is cached."""
        stack = self.target.stack
        stack.require_compiled(name, where="--rebuild")
        return self._planner.plan(stack, self.pins, [name], rebuild=name)

    @cached_property
    def pins(self) -> Pins:
        return self._pins(self.resolver)

    @cached_property
    def _planner(self) -> Planner:
        services, stack = self.tasks.services, self.target.stack
        used = cache(services.host.used)
        return Planner(
            services.engine,
            self.cache,
            last_used=lambda key: used().get(planning.use_mark(stack, key)),
        )

    def key(self) -> str:
        """Return the image's key, and resolve the pins that it needs."""
        return keys.keyed_steps(self.target.stack, self.pins)[-1].key

    def key_as_locked(self) -> str:
        """Return the image's key, or fail if the lock lacks a pin."""
        pins = self._pins(replace(self.resolver, locked=True))
        return keys.keyed_steps(self.target.stack, pins)[-1].key

    def _pins(self, resolver: PinResolver) -> Pins:
        if self.refresher is None:
            return resolver.complete(self.target)
        refreshed = self.refresher.refresh(self.target, self.tasks)
        self.report.update(moved=refreshed.moved)
        locks.keep(refreshed.lock, self.tasks.services.host.log_folder(self.target.stack.name))
        return refreshed.pins


def preview(
    target: Target, destination: tags.Destination, cache: Cache | None, resolver: PinResolver
) -> tuple[RecipeResult, Plan | None]:
    """Return what a build of the target would do. After an error there is no plan."""
    report = ResultBuilder(target.stack.name)
    planner = RecipePlanner(
        target, resolver, cache, TaskLog(resolver.services, target.stack.name), report
    )
    plan = None
    with report.guarded():
        plan, candidate = planner.plan(partial(_look_up, target.stack, destination, resolver))
        report.update(key=plan.final.key, steps=tuple(plan.actions.values()))
        if candidate:
            report.update(image=str(candidate.image), digest=candidate.image.digest)
        elif not plan.to_build:
            report.update(image=plan.final.image())
    return report.result, plan


def _look_up(
    stack: Stack, destination: tags.Destination, resolver: PinResolver, final: KeyedStep
) -> InRegistry:
    """Look for a candidate that has failed no check. A registry error is only a warning."""
    if resolver.offline or not destination.is_named(stack):
        return InRegistry()
    releaser = Releaser(stack, destination, TaskLog(resolver.services, stack.name))
    try:
        found = releaser.by_key(final.key)
        if (
            found
            and not verdicts.failures(found.verdict, definitions.of_stack(stack))
            and not final.is_superseded(manifest.rebuilds(found.subject.manifest))
        ):
            return InRegistry(found)
        return InRegistry(last_inputs=releaser.last_inputs())
    except RegistryError as error:
        resolver.services.emit(Warned(Problem(f"{error}; planning as if nothing were published")))
        return InRegistry()


@dataclass(frozen=True)
class MatrixJob:
    """A compile that a CI job can run once the jobs of all earlier waves have filled the cache."""

    recipe: str
    step: str
    key: str
    wave: int


def matrix(plans: Iterable[Plan]) -> Iterator[MatrixJob]:
    """Yield each missing compile once, however many recipes share it."""
    waves: dict[str, int] = {}
    for plan in plans:
        for keyed in plan.to_build:
            if keyed.step.component and keyed.key not in waves:
                needs = (plan.steps[name].key for name in keyed.step.imports.values())
                waves[keyed.key] = 1 + max((waves.get(key, 0) for key in needs), default=0)
                yield MatrixJob(plan.stack.name, keyed.name, keyed.key, waves[keyed.key])
