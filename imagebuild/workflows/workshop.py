"""The steps of all the recipes of one run. Those that have a step in common share it."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from imagebuild.errors import ImagebuildError, Interrupted, expected
from imagebuild.model.event import Ended
from imagebuild.model.result import StepResult
from imagebuild.model.step import KeyedStep
from imagebuild.ports import Ports
from imagebuild.workflows import compiling, planning, scheduling
from imagebuild.workflows.compiling import Compiler
from imagebuild.workflows.planning import Plan
from imagebuild.workflows.scheduling import Work
from imagebuild.workflows.tasks import Tasks

_GB_PER_JOB = 1


@dataclass(frozen=True)
class Limits:
    """What is not given follows from the engine's cores and memory."""

    parallel: int | None = None
    jobs: int | None = None


class Workshop:
    def __init__(self, ports: Ports, limits: Limits, sources: ExitStack, *, offline: bool) -> None:
        self._ports, self._limits, self._sources, self._offline = ports, limits, sources, offline
        self._trees: dict[str, Path] = {}
        self._work: dict[str, Work] = {}
        self._results: dict[str, StepResult] = {}
        self._errors: dict[str, ImagebuildError] = {}

    def add(self, plan: Plan, tasks: Tasks) -> None:
        """Fetches and patches its sources, and surveys its base, before anything compiles."""
        for step in plan.actions.values():
            if step.action == "cached":
                self._ports.emit(Ended(tasks.name_of(step.name), step))
        if not plan.to_build:
            return
        lacking = [keyed for keyed in plan.to_build if keyed.key not in self._trees]
        self._trees |= compiling.unpacked_sources(lacking, plan.pins, tasks, self._sources)
        base = compiling.surveyed_base(plan, tasks, offline=self._offline)
        compiler = Compiler(plan, tasks, base, self._trees)
        for keyed in plan.to_build:
            after = frozenset(
                plan.steps[name].key for name in planning.waits_for(plan.stack, keyed)
            )
            work = Work(partial(self._build, compiler, keyed), after)
            if component := keyed.step.component:
                spec = component.spec
                work = replace(
                    work, minutes=spec.minutes, memory_gb=spec.memory_gb, alone=spec.alone
                )
            self._work.setdefault(keyed.key, work)

    def run(self) -> None:
        if self._work:
            engine = self._ports.engine.describe()
            # Even on two cores, one step's configure or link leaves room for another.
            parallel = self._limits.parallel or min(4, max(2, engine.cores // 4))
            scheduling.run(self._work, parallel, engine.memory_gb, self._ports.engine)

    def require_built(self, plan: Plan) -> None:
        if errors := [self._errors[each.key] for each in plan.to_build if each.key in self._errors]:
            raise errors[0].of(problem for error in errors for problem in error.problems)

    def results(self, plan: Plan) -> tuple[StepResult, ...]:
        results, causes = [], {}
        for name, planned in plan.actions.items():
            result = (
                self._results.get(planned.key, planned) if planned.action == "build" else planned
            )
            if result.action == "failed":
                causes[name] = name
            elif result.action == "build":
                result = replace(result, action="blocked", reason="the run ended before it")
                if stopped := planning.waits_for(plan.stack, plan.steps[name]) & causes.keys():
                    causes[name] = causes[min(stopped)]
                    result = replace(result, reason=f"{causes[name]} failed")
            results.append(result)
        return tuple(results)

    def _build(self, compiler: Compiler, keyed: KeyedStep) -> bool:
        try:
            engine = self._ports.engine.describe()
            fitting = max(1, min(engine.cores, int(engine.memory_gb / _GB_PER_JOB)))
            outcome = compiler.build(keyed, self._limits.jobs or fitting)
            result, error = outcome.result, outcome.error
        except (ImagebuildError, OSError) as raised:
            result = replace(compiler.plan.actions[keyed.name], action="failed")
            error = expected(raised)
            if isinstance(error, Interrupted):
                result = replace(result, reason="interrupted")
        self._results[keyed.key] = result
        if error:
            self._errors[keyed.key] = error
        return error is None
