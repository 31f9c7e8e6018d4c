"""`build`: pin, plan, compile, check and publish. One recipe's failure stops no other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from imagebuild.core import checks, tags
from imagebuild.errors import ImagebuildError, Interrupted, expected
from imagebuild.model.event import Ended
from imagebuild.model.recipe import Tier
from imagebuild.model.result import RecipeResult, StepResult
from imagebuild.model.step import KeyedStep
from imagebuild.ports import Ports
from imagebuild.workflows import checking, compiling, planning, scheduling
from imagebuild.workflows.compiling import Compiler
from imagebuild.workflows.pinning import Pinner, Target
from imagebuild.workflows.planning import Plan
from imagebuild.workflows.tasks import Tasks


@dataclass(frozen=True)
class Options:
    push: bool = False
    destination: tags.Destination = field(default_factory=tags.Destination)
    allow_skip: tuple[Tier, ...] = ()
    parallel: int | None = None
    jobs: int | None = None


def build(targets: Sequence[Target], options: Options, pinner: Pinner) -> list[RecipeResult]:
    ports = pinner.ports
    with ExitStack() as cleanup:
        shared = _Shared(options, pinner, cleanup)
        runs = [_Run(t, shared, Tasks(ports, t.stack.name, len(targets) > 1)) for t in targets]
        try:
            for run in runs:
                run.attempt(run.prepare)
            work: dict[str, scheduling.Work] = {}
            for key, piece in (pair for run in runs for pair in run.work()):
                work.setdefault(key, piece)
            if work:
                scheduling.run(work, options.parallel or _default_parallel(ports), ports.engine)
            cleanup.close()
            for run in runs:
                run.attempt(run.finish)
        except KeyboardInterrupt as interrupt:
            for run in runs:
                run.stop(expected(interrupt))
    return [run.result() for run in runs]


def _default_parallel(ports: Ports) -> int:
    """Even on two cores, one step's serial link leaves room for another."""
    return min(4, max(2, ports.engine.cores() // 4))


@dataclass(frozen=True)
class _Shared:
    """What the recipes of one run have in common. Steps are shared by their keys."""

    options: Options
    pinner: Pinner
    cleanup: ExitStack
    trees: dict[str, Path] = field(default_factory=dict)
    results: dict[str, StepResult] = field(default_factory=dict)
    errors: dict[str, ImagebuildError] = field(default_factory=dict)


class _Run:
    """One recipe on its way."""

    def __init__(self, target: Target, shared: _Shared, tasks: Tasks) -> None:
        self._target, self._shared, self._tasks = target, shared, tasks
        self._stack, self._options, self._ports = target.stack, shared.options, tasks.ports
        self._checks = checks.of_stack(target.stack)
        self._result = RecipeResult(target.stack.name)
        self._plan: Plan | None = None
        self._compiler: Compiler | None = None
        self._finished = False

    def attempt(self, stage: Callable[[], None]) -> None:
        try:
            if self._result.error is None:
                stage()
        except (ImagebuildError, OSError) as error:
            self.stop(expected(error))

    def stop(self, error: ImagebuildError) -> None:
        if not self._finished and self._result.error is None:
            self._result = replace(self._result, error=error)

    def prepare(self) -> None:
        """Does all that can fail quickly, so that nothing compiles in vain."""
        shared, options = self._shared, self._options
        if options.push:
            repository = options.destination.repository_of(self._stack)
            options.destination.check(self._stack)
            checking.require_runnable(self._checks, options.allow_skip)
            self._ports.registry.require_push_access(repository)
        pins = shared.pinner.complete(self._target)
        plan = self._plan = planning.make(self._stack, pins, self._ports)
        self._result = replace(self._result, key=plan.final.key)
        shared.pinner.warn_of_moves(self._stack, pins)
        for step in plan.actions.values():
            if step.action == "cached":
                self._ports.emit(Ended(self._tasks.name_of(step.name), step))
        if plan.to_build:
            compiling.unpack_sources(plan, self._tasks, shared.trees, shared.cleanup)
            base = compiling.surveyed_base(plan, self._tasks, offline=shared.pinner.offline)
            self._compiler = Compiler(plan, self._tasks, base, shared.trees)

    def work(self) -> Iterator[tuple[str, scheduling.Work]]:
        if (compiler := self._compiler) is None:
            return
        for keyed in compiler.plan.to_build:
            after = (
                compiler.plan.steps[name].key for name in planning.waits_for(self._stack, keyed)
            )
            minutes = keyed.step.component.spec.minutes if keyed.step.component else 0.1
            run = partial(self._build, compiler, keyed)
            yield keyed.key, scheduling.Work(run, frozenset(after), minutes)

    def finish(self) -> None:
        assert self._plan is not None
        final, errors = self._plan.final, self._shared.errors
        if failures := [errors[each.key] for each in self._plan.to_build if each.key in errors]:
            raise failures[0].of(problem for error in failures for problem in error.problems)
        self._result = replace(self._result, image=final.image())
        self._result = replace(
            self._result, checks=checking.run(self._checks, final.image(), self._tasks)
        )
        checking.require_passed(self._result.checks)
        if self._options.push:
            self._publish(final)
        self._finished = True

    def result(self) -> RecipeResult:
        planned = self._plan.actions.values() if self._plan else ()
        return replace(self._result, steps=tuple(self._steps(planned)))

    def _build(self, compiler: Compiler, keyed: KeyedStep) -> bool:
        try:
            outcome = compiler.build(keyed, self._options.jobs or self._ports.engine.cores())
            result, error = outcome.result, outcome.error
        except (ImagebuildError, OSError) as raised:
            result, error = (
                replace(compiler.plan.actions[keyed.name], action="failed"),
                expected(raised),
            )
            if isinstance(error, Interrupted):
                result = replace(result, reason="interrupted")
        self._shared.results[keyed.key] = result
        if error:
            self._shared.errors[keyed.key] = error
        return error is None

    def _steps(self, planned: Iterable[StepResult]) -> Iterator[StepResult]:
        causes: dict[str, str] = {}
        for step in planned:
            if step.action == "build" and step.key in self._shared.results:
                step = self._shared.results[step.key]
            if step.action == "failed":
                causes[step.name] = step.name
            elif step.action == "build":
                assert self._plan is not None
                before = sorted(
                    planning.waits_for(self._stack, self._plan.steps[step.name]) & causes.keys()
                )
                if before:
                    causes[step.name] = causes[before[0]]
                reason = f"{causes[step.name]} failed" if before else "the run ended before it"
                step = replace(step, action="blocked", reason=reason)
            yield step

    def _publish(self, final: KeyedStep) -> None:
        destination = self._options.destination
        repository = destination.repository_of(self._stack)
        candidate = tags.candidate(repository, final.key)
        with self._tasks.start("push", repository.repository) as task:
            digest = self._ports.engine.push(final.image(), candidate, task.output)
        self._result = replace(self._result, digest=digest)
        for tag in destination.tags_of(self._stack, final.key):
            self._ports.registry.tag(repository.at(digest), repository.tagged(tag))
            self._result = replace(
                self._result, tags=(*self._result.tags, str(repository.tagged(tag)))
            )
