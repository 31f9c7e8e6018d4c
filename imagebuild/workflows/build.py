"""`build`: pin, plan, compile, check and publish. One recipe's failure stops no other."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from imagebuild.core import keys, tags, verdicts
from imagebuild.errors import ImagebuildError, expected
from imagebuild.model.event import Noted
from imagebuild.model.lock import Pins
from imagebuild.model.result import RecipeResult
from imagebuild.model.step import APT
from imagebuild.model.tier import Tier
from imagebuild.ports import Target
from imagebuild.workflows import planning, refreshing
from imagebuild.workflows.checking import Checker, Site
from imagebuild.workflows.pinning import Pinner
from imagebuild.workflows.planning import Plan, Planner
from imagebuild.workflows.publishing import Publication
from imagebuild.workflows.refreshing import Refresher
from imagebuild.workflows.releasing import Releaser
from imagebuild.workflows.tasks import Report, Tasks
from imagebuild.workflows.workshop import Means, Workshop


@dataclass(frozen=True)
class Options:
    publish: Literal["candidate", "release"] | None = None
    destination: tags.Destination = field(default_factory=tags.Destination)
    allow_skip: tuple[Tier, ...] = ()
    site: Site = field(default_factory=Site)
    means: Means = field(default_factory=Means)
    only: tuple[str, ...] = ()
    """Steps to build in place of the whole image."""
    refresh: bool = False


def build(targets: Sequence[Target], options: Options, pinner: Pinner) -> list[RecipeResult]:
    ports = pinner.ports
    with ExitStack() as sources:
        workshop = Workshop(ports, options.means, sources)
        refresher, runs = Refresher(pinner) if options.refresh else None, []
        for target in targets:
            tasks = Tasks(ports, target.stack.name, among_others=len(targets) > 1)
            runs.append(_Run(target, options, pinner, refresher, workshop, tasks))
        claimed_tags: dict[str, str] = {}
        unfinished = list(runs)
        try:
            for run in runs:
                run.attempt(partial(run.prepare, claimed_tags))
            workshop.run()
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
        options: Options,
        pinner: Pinner,
        refresher: Refresher | None,
        workshop: Workshop,
        tasks: Tasks,
    ) -> None:
        self.report = Report(target.stack.name)
        self._target, self._options = target, options
        self._pinner, self._refresher = pinner, refresher
        self._workshop, self._tasks = workshop, tasks
        self._checker = Checker(target.stack, tasks, options.site)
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
        stack, ports, publication = self._target.stack, self._tasks.ports, self._publication
        if publication:
            publication.claim_tags(claimed_tags)
        if publication and publication.is_release:
            publication.refuse_if_unchecked(self._key_as_locked)
        pins = self._pins(self._pinner)
        steps = keys.keyed_steps(stack, pins)
        self.report.update(key=steps[-1].key)
        if publication and publication.look_for(steps[-1].key):
            ports.emit(Noted(f"{stack.name} is in the registry already"))
            self._plan = planning.of_published(stack, pins, steps)
            return
        self._pinner.warn_of_moves(stack, pins)
        earlier = publication.releaser.last_inputs() if publication else {}
        planner = Planner(ports.engine, self._options.means.cache, earlier)
        self._plan = planner.plan(stack, pins, self._options.only or None)
        if self._refresher and APT in self._plan.steps:
            moved = refreshing.package_moves(
                pins.packages, planner.earlier_inputs(self._plan.steps[APT])
            )
            self.report.update(moved=(*self.report.result.moved, *moved))
        self._workshop.add(self._plan, self._tasks)

    def finish(self) -> None:
        assert self._plan is not None
        self._workshop.require_built(self._plan)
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
        steps = self._workshop.results(self._plan) if self._plan else ()
        return replace(self.report.result, steps=steps)

    def _pins(self, pinner: Pinner) -> Pins:
        if self._refresher is None:
            return pinner.complete(self._target)
        refreshed = self._refresher.refresh(self._target, self._tasks)
        self.report.update(moved=refreshed.moved, pins=refreshed.lock)
        return refreshed.pins

    def _key_as_locked(self) -> str:
        pins = self._pins(replace(self._pinner, locked=True))
        return keys.keyed_steps(self._target.stack, pins)[-1].key
