"""Take recipes through a build: plan, compile, check, publish. One's failure stops no other."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from imagebuild.checks.checker import Checker, CheckOptions
from imagebuild.errors import ImagebuildError, expected
from imagebuild.events import Noted
from imagebuild.executor.executor import BuildOptions, Executor
from imagebuild.executor.planning import Plan
from imagebuild.pins.refreshing import Refresher
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.pipeline.planning import InRegistry, RecipePlanner
from imagebuild.recipe import tags
from imagebuild.release import verdicts
from imagebuild.release.baseline import Baseline
from imagebuild.release.checkout import Checkout
from imagebuild.release.publication import Publication
from imagebuild.release.releaser import Releaser
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.results.tier import Tier
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import ResultBuilder, TaskLog


@dataclass(frozen=True)
class Goal:
    """How far to take each recipe, and with which options."""

    publish: Literal["candidate", "release"] | None = None
    destination: tags.Destination = field(default_factory=tags.Destination)
    allow_skip: tuple[Tier, ...] = ()
    baseline: Baseline | None = None
    check_options: CheckOptions = field(default_factory=CheckOptions)
    build_options: BuildOptions = field(default_factory=BuildOptions)
    only: tuple[str, ...] = ()
    """The steps to build instead of the whole image."""
    refresh: bool = False
    rebuild: str | None = None
    """The step to compile with no cache, before anything else is planned."""
    checkouts: Mapping[str, Checkout] = field(default_factory=dict)
    """What each stack comes from, by its name."""
    shell_arguments: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What `shell` needs to see the code of each stack, by its name."""


def build_targets(
    targets: Sequence[Target], options: Goal, resolver: PinResolver
) -> list[RecipeResult]:
    """Plan every target, compile their steps together, then check and publish each one."""
    services = resolver.services
    refresher = Refresher(resolver) if options.refresh else None
    with ExitStack() as sources:
        executor = Executor(services, options.build_options, sources)
        runs = []
        for target in targets:
            name = target.stack.name
            tasks = TaskLog(services, name, len(targets) > 1, options.shell_arguments.get(name, ()))
            planner = RecipePlanner(
                target, resolver, options.build_options.cache, tasks, ResultBuilder(name), refresher
            )
            runs.append(_RecipeBuild(planner, options, executor))
        claimed_tags: dict[str, str] = {}
        finished = 0
        try:
            for run in runs:
                run.attempt(partial(run.claim, claimed_tags))
            if options.rebuild:
                rebuilder = Executor(services, options.build_options, sources)
                for run in runs:
                    run.attempt(partial(run.add_rebuild, options.rebuild, rebuilder))
                rebuilder.run()
            for run in runs:
                run.attempt(run.prepare)
            executor.run()
            sources.close()
            for run in runs:
                run.attempt(run.finish)
                finished += 1
        except KeyboardInterrupt as interrupt:
            for run in runs[finished:]:
                run.report.fail(expected(interrupt))
    return [run.result() for run in runs]


class _RecipeBuild:
    """The stages of one recipe's build, before and after the compiles that all recipes share."""

    def __init__(self, planner: RecipePlanner, options: Goal, executor: Executor) -> None:
        self.report = planner.report
        self._planner = planner
        self._options = options
        self._executor = executor
        self._stack = planner.target.stack
        self._tasks = planner.tasks
        self._checker = Checker(self._stack, self._tasks, options.check_options)
        self._plan: Plan | None = None
        self._rebuild: tuple[Plan, Executor] | None = None
        self._publication: Publication | None = None
        if options.publish:
            checkout = options.checkouts.get(self._stack.name)
            releaser = Releaser(
                self._stack, options.destination, self._tasks, checkout, options.baseline
            )
            is_release = options.publish == "release"
            self._publication = Publication(
                self._checker, releaser, self.report, is_release, options.allow_skip
            )

    def attempt(self, stage: Callable[[], None]) -> None:
        """Run a stage unless an earlier one has failed, and record its error."""
        try:
            if self.report.result.error is None:
                stage()
        except (ImagebuildError, OSError) as error:
            self.report.fail(expected(error))

    def claim(self, claimed_tags: dict[str, str]) -> None:
        """Make sure that the image could be published, so that no compile is wasted."""
        if self._publication:
            self._publication.claim_tags(claimed_tags)
            if self._publication.is_release:
                self._publication.releaser.require_as_described(self._planner.key)
                self._publication.refuse_if_unchecked(self._planner.key_as_locked)

    def add_rebuild(self, name: str, rebuilder: Executor) -> None:
        """Queue the compile of --rebuild. The plan of the image depends on its result."""
        plan = self._planner.plan_rebuild(name)
        self._rebuild = plan, rebuilder
        rebuilder.add(plan, self._tasks)

    def prepare(self) -> None:
        """Plan the build, and do everything else that can fail quickly."""
        only = self._options.only
        if self._rebuild:
            plan, rebuilder = self._rebuild
            rebuilder.require_built(plan)
            only = only and (*only, *plan.actions)
        self._plan, candidate = self._planner.plan(self._look_up, only)
        if candidate:
            self._tasks.services.emit(Noted(f"{self._stack.name} is in the registry already"))
        else:
            self._executor.add(self._plan, self._tasks)

    def finish(self) -> None:
        """Check the image, and publish it if that was asked for."""
        assert self._plan is not None
        self._executor.require_built(self._plan)
        final = self._plan.final
        if self._publication:
            if self._publication.candidate is None:
                self.report.update(image=final.image())
                self._publication.check_and_upload(final, self._plan.pins)
            self._publication.complete()
        elif not self._options.only:
            self.report.update(image=final.image())
            results = self._checker.run(self._checker.checks, final.image(), in_registry=False)
            self.report.update(checks=tuple(results), notes=self._checker.notes(results))
            verdicts.require_no_failure(results)

    def result(self) -> RecipeResult:
        steps = self._executor.results(self._plan) if self._plan else ()
        by_name = {step.name: step for step in steps}
        if self._rebuild:
            plan, rebuilder = self._rebuild
            for step in rebuilder.results(plan):
                if step.name not in by_name or by_name[step.name].action == "cached":
                    by_name[step.name] = step
        return replace(self.report.result, steps=list(by_name.values()))

    def _look_up(self, final: KeyedStep) -> InRegistry:
        # Recorded first, so that the result has the key even if the registry or the engine fails.
        self.report.update(key=final.key)
        if self._publication is None:
            return InRegistry()
        if candidate := self._publication.look_for(final.key, final):
            return InRegistry(candidate)
        return InRegistry(last_inputs=self._publication.releaser.last_inputs())
