"""The steps of all the recipes of one run. Those that have a step in common share it."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from imagebuild.errors import ImagebuildError, Interrupted, Problem, expected, joined
from imagebuild.events import Ended, Warned
from imagebuild.executor import planning, preparing, scheduling
from imagebuild.executor.cache import Cache
from imagebuild.executor.planning import Plan
from imagebuild.executor.scheduling import Work
from imagebuild.executor.step_builder import Outcome, StepBuilder
from imagebuild.recipe.layout import FINAL
from imagebuild.results.recipe_result import StepResult
from imagebuild.services import Services
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import TaskLog

_GB_PER_JOB = 1


@dataclass(frozen=True)
class BuildOptions:
    """How steps are built. A limit that is not given follows from the engine's cores and memory."""

    parallel: int | None = None
    jobs: int | None = None
    cache: Cache | None = None
    with_ccache: bool = False
    offline: bool = False


class Executor:
    def __init__(self, services: Services, build_options: BuildOptions, sources: ExitStack) -> None:
        self._services, self._build_options, self._sources = services, build_options, sources
        self._trees: dict[str, Path] = {}
        self._work: dict[str, Work] = {}
        self._outcomes: dict[str, Outcome] = {}

    def add(self, plan: Plan, tasks: TaskLog) -> None:
        """Fetches and patches its sources, and surveys its base, before anything compiles."""
        build_options = self._build_options
        self._services.host.mark_used(keyed.key for keyed in plan.steps.values())
        for name, step in plan.actions.items():
            if step.action == "cached" and name not in plan.to_pull:
                self._services.emit(Ended(tasks.name_of(name), step))
        preparing.require_secrets(plan.to_build, self._services.host.environ)
        to_upload = self._to_upload(plan)
        lacking = [keyed for keyed in plan.to_build if keyed.key not in self._trees]
        self._trees |= preparing.unpacked_sources(lacking, plan.pins, tasks, self._sources)
        bases = preparing.surveyed_bases(
            plan.stack, plan.to_build, tasks, offline=build_options.offline
        )
        preparing.require_room_for_layers(plan.stack, plan.steps.values(), plan.to_build, bases)
        compiler = StepBuilder(
            plan, tasks, bases, self._trees, build_options.cache, build_options.with_ccache
        )
        for reason in dict.fromkeys(map(compiler.buildkit_reason, plan.to_build)):
            self._services.engine.require_builder(reason)

        for name, planned in plan.actions.items():
            keyed = plan.steps[name]
            if name in plan.to_pull:
                pull = partial(self._pull, plan, keyed, tasks)
                self._work.setdefault(
                    keyed.key, Work(partial(self._attempt, planned, pull), is_light=True)
                )
            elif planned.action == "build":
                self._work.setdefault(keyed.key, self._build(compiler, keyed, to_upload))
            if keyed in to_upload:
                upload = Work(
                    partial(self._upload, compiler, keyed), frozenset({keyed.key}), is_light=True
                )
                self._work.setdefault(f"upload {keyed.key}", upload)

    def run(self) -> None:
        if self._work:
            engine = self._services.engine.describe()
            # Even on two cores, one step's configure or link leaves room for another.
            parallel = self._build_options.parallel or min(4, max(2, engine.cores // 4))
            scheduling.run(self._work, parallel, engine.memory_gb, self._services.engine)

    def require_built(self, plan: Plan) -> None:
        outcomes = (self._outcomes.get(step.key) for step in plan.actions.values())
        error = joined(outcome.error for outcome in outcomes if outcome)
        if error and (plan.to_build or plan.to_pull):
            raise error

    def results(self, plan: Plan) -> tuple[StepResult, ...]:
        results, causes = [], {}
        for name, result in plan.actions.items():
            if (result.action == "build" or name in plan.to_pull) and result.key in self._outcomes:
                result = self._outcomes[result.key].result
            if result.action == "failed":
                causes[name] = name
            elif result.action == "build":
                result = replace(result, action="blocked", reason="the run ended before it")
                if stopped := planning.waits_for(plan.stack, plan.steps[name]) & causes.keys():
                    causes[name] = causes[min(stopped)]
                    result = replace(result, reason=f"{causes[name]} failed")
            results.append(result)
        return tuple(results)

    def _to_upload(self, plan: Plan) -> list[KeyedStep]:
        """What is to be compiled, and what this machine has compiled before and the cache lacks."""
        cache, engine = self._build_options.cache, self._services.engine
        if cache is None or cache.read_only:
            return []
        compiles = (plan.steps[name] for name in plan.actions if name not in plan.to_pull)
        lacking = [
            keyed
            for keyed in compiles
            if keyed.step.component
            and (
                plan.actions[keyed.name].action == "build"
                or (
                    planning.is_built(keyed, engine)
                    and not cache.find(keyed, plan.stack.base.platform)
                )
            )
        ]
        if lacking:
            cache.require_push_access()
        return lacking

    def _build(self, compiler: StepBuilder, keyed: KeyedStep, to_upload: list[KeyedStep]) -> Work:
        plan, engine = compiler.plan, self._services.engine.describe()
        jobs = self._build_options.jobs or max(
            1, min(engine.cores, int(engine.memory_gb / _GB_PER_JOB))
        )
        after = {plan.steps[name].key for name in planning.waits_for(plan.stack, keyed)}
        if keyed.name == FINAL:  # its manifest names their digests
            after |= {f"upload {each.key}" for each in to_upload}
        run = partial(self._attempt, plan.actions[keyed.name], partial(compiler.build, keyed, jobs))
        if (component := keyed.step.component) is None:
            return Work(run, frozenset(after))
        spec = component.spec
        return Work(run, frozenset(after), spec.minutes, spec.memory_gb, spec.alone)

    def _pull(self, plan: Plan, keyed: KeyedStep, tasks: TaskLog) -> Outcome:
        assert self._build_options.cache is not None
        planned = plan.actions[keyed.name]
        with tasks.start(keyed.name) as task, tasks.exclusively(keyed.key, task):
            if not planning.is_built(keyed, self._services.engine):
                self._build_options.cache.pull(
                    keyed, plan.to_pull[keyed.name], plan.stack.base.platform, task.output
                )
            task.result = replace(planned, began=task.began, seconds=task.seconds, log=task.log)
            return Outcome(task.result)

    def _upload(self, compiler: StepBuilder, keyed: KeyedStep) -> bool:
        """A failure here costs others a compile, and this run nothing."""
        cache, tasks, outcome = (
            self._build_options.cache,
            compiler.tasks,
            self._outcomes.get(keyed.key),
        )
        assert cache is not None
        try:
            with (
                tasks.start(f"upload {keyed.name}") as task,
                tasks.exclusively(f"upload-{keyed.key}", task),
            ):
                cache.upload(keyed, task.output)
                if (
                    outcome
                    and outcome.result.action == "built"
                    and (tags := compiler.ccache_tags(keyed))
                ):
                    cache.upload_ccache(tags, task.output)
        except (ImagebuildError, OSError) as error:
            if not isinstance(error, Interrupted):
                self._services.emit(
                    Warned(Problem(f"{keyed.name} did not reach the cache: {error}"))
                )
        return True

    def _attempt(self, planned: StepResult, work: Callable[[], Outcome]) -> bool:
        try:
            outcome = work()
        except (ImagebuildError, OSError) as error:
            reason = "interrupted" if isinstance(error, Interrupted) else planned.reason
            outcome = Outcome(replace(planned, action="failed", reason=reason), expected(error))
        self._outcomes[planned.key] = outcome
        return outcome.error is None
