"""`build`: pin, plan, compile, check and publish. One recipe's failure stops no other."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from imagebuild.checks.checker import Checker, CheckOptions
from imagebuild.errors import ImagebuildError, expected
from imagebuild.events import Noted
from imagebuild.executor import planning
from imagebuild.executor.executor import BuildOptions, Executor
from imagebuild.executor.planning import Plan, Planner
from imagebuild.pin_types import Pins
from imagebuild.pins import refreshing
from imagebuild.pins.refreshing import Refresher
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe import tags
from imagebuild.recipe.layout import APT
from imagebuild.release import verdicts
from imagebuild.release.publication import Publication
from imagebuild.release.releaser import Releaser
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.results.tier import Tier
from imagebuild.steps import keys
from imagebuild.tasks import ResultBuilder, TaskLog


@dataclass(frozen=True)
class BuildRequest:
    publish: Literal["candidate", "release"] | None = None
    destination: tags.Destination = field(default_factory=tags.Destination)
    allow_skip: tuple[Tier, ...] = ()
    check_options: CheckOptions = field(default_factory=CheckOptions)
    build_options: BuildOptions = field(default_factory=BuildOptions)
    only: tuple[str, ...] = ()
    """Steps to build in place of the whole image."""
    refresh: bool = False


def build(
    targets: Sequence[Target], options: BuildRequest, resolver: PinResolver
) -> list[RecipeResult]:
    services = resolver.services
    with ExitStack() as sources:
        executor = Executor(services, options.build_options, sources)
        refresher, runs = Refresher(resolver) if options.refresh else None, []
        for target in targets:
            tasks = TaskLog(services, target.stack.name, among_others=len(targets) > 1)
            runs.append(_Run(target, options, resolver, refresher, executor, tasks))
        claimed_tags: dict[str, str] = {}
        unfinished = list(runs)
        try:
            for run in runs:
                run.attempt(partial(run.prepare, claimed_tags))
            executor.run()
            sources.close()
            while unfinished:
                unfinished[0].attempt(unfinished[0].finish)
                del unfinished[0]
        except KeyboardInterrupt as interrupt:
            for run in unfinished:
                run.report.fail(expected(interrupt))
    return [run.result() for run in runs]


class _Run:
    """One recipe on its way."""

    def __init__(
        self,
        target: Target,
        options: BuildRequest,
        resolver: PinResolver,
        refresher: Refresher | None,
        executor: Executor,
        tasks: TaskLog,
    ) -> None:
        self.report = ResultBuilder(target.stack.name)
        self._target, self._options = target, options
        self._resolver, self._refresher = resolver, refresher
        self._executor, self._tasks = executor, tasks
        self._checker = Checker(target.stack, tasks, options.check_options)
        self._plan: Plan | None = None
        self._publication = options.publish and Publication(
            self._checker,
            Releaser(target.stack, options.destination, tasks),
            self.report,
            options.publish == "release",
            options.allow_skip,
        )

    def attempt(self, stage: Callable[[], None]) -> None:
        try:
            if self.report.result.error is None:
                stage()
        except (ImagebuildError, OSError) as error:
            self.report.fail(expected(error))

    def prepare(self, claimed_tags: dict[str, str]) -> None:
        """Does all that can fail quickly, so that nothing compiles in vain."""
        stack, services, publication = self._target.stack, self._tasks.services, self._publication
        if publication:
            publication.claim_tags(claimed_tags)
        if publication and publication.is_release:
            publication.refuse_if_unchecked(self._key_as_locked)
        pins = self._pins(self._resolver)
        steps = keys.keyed_steps(stack, pins)
        self.report.update(key=steps[-1].key)
        if publication and publication.look_for(steps[-1].key):
            services.emit(Noted(f"{stack.name} is in the registry already"))
            self._plan = planning.of_published(stack, pins, steps)
            return
        self._resolver.warn_of_moves(stack, pins)
        earlier = publication.releaser.last_inputs() if publication else {}
        planner = Planner(services.engine, self._options.build_options.cache, earlier)
        self._plan = planner.plan(stack, pins, self._options.only or None)
        if self._refresher and APT in self._plan.steps:
            moved = refreshing.package_moves(
                pins.packages, planner.earlier_inputs(self._plan.steps[APT])
            )
            self.report.update(moved=(*self.report.result.moved, *moved))
        self._executor.add(self._plan, self._tasks)

    def finish(self) -> None:
        assert self._plan is not None
        self._executor.require_built(self._plan)
        final, publication = self._plan.final, self._publication
        if publication:
            if publication.candidate is None:
                self.report.update(image=final.image())
                publication.check_and_upload(final)
            publication.complete()
        elif not self._options.only:
            self.report.update(image=final.image())
            results = self._checker.run(self._checker.checks, final.image(), in_registry=False)
            self.report.update(checks=tuple(results), notes=self._checker.notes(results))
            verdicts.require_no_failure(results)

    def result(self) -> RecipeResult:
        steps = self._executor.results(self._plan) if self._plan else ()
        return replace(self.report.result, steps=steps)

    def _pins(self, resolver: PinResolver) -> Pins:
        if self._refresher is None:
            return resolver.complete(self._target)
        refreshed = self._refresher.refresh(self._target, self._tasks)
        self.report.update(moved=refreshed.moved, pins=refreshed.lock)
        return refreshed.pins

    def _key_as_locked(self) -> str:
        pins = self._pins(replace(self._resolver, locked=True))
        return keys.keyed_steps(self._target.stack, pins)[-1].key
