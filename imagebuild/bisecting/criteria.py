"""The test of a bisection: checks as one end defines them, to be run on any mix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from imagebuild.bisecting.ends import End
from imagebuild.checks import definitions
from imagebuild.checks.definitions import Check
from imagebuild.errors import UsageError, suggestion
from imagebuild.recipe.stack import Component, Stack
from imagebuild.results.bisection import Rating
from imagebuild.results.recipe_result import CheckResult

_JUDGE = "rccl-tests"
_FLOORS = ("OPTION_MIN_BUSBW", "OPTION_FABRIC_MIN_BUSBW")
_BANDWIDTH_REPEATS = 3


@dataclass(frozen=True)
class Criterion:
    """One check. Every mix runs its author's definition, so that only the image varies."""

    author: Stack
    title: str

    def for_stack(self, stack: Stack) -> Check | None:
        """Return the check with the paths of `stack`, or None if it does not apply there."""
        components = {
            name: _with_checks_of(self.author.components.get(name), component)
            for name, component in stack.components.items()
        }
        borrowed = replace(stack, components=components, checks=self.author.checks)
        checks = definitions.of_stack(borrowed)
        return next((check for check in checks if check.title == self.title), None)


@dataclass(frozen=True)
class Rule:
    """How the runs of a check become a verdict."""

    min_busbw: float | None = None
    repeats: int | None = None

    def runs_of(self, check: Check) -> int:
        return self.repeats or (_BANDWIDTH_REPEATS if check.judge == _JUDGE else 1)

    def prepared(self, check: Check) -> Check:
        """Return the check as it is to run. `min_busbw` takes the place of the recipe's floors."""
        if self.min_busbw is None:
            return check
        env = {name: text for name, text in check.job.env.items() if name not in _FLOORS}
        return replace(check, job=replace(check.job, env=env))

    def of_run(self, result: CheckResult) -> Rating:
        """Judge one run. Against a floor, a run that breaks shows another fault than the one."""
        if self.min_busbw is None:
            return "good" if result.result == "pass" else "bad"
        peak = peak_busbw(result)
        if result.result != "pass" or peak is None:
            return "skip"
        return "good" if peak >= self.min_busbw else "bad"


def majority(runs: Sequence[Rating], repeats: int) -> Rating | None:
    """Return what most of `repeats` runs say, or None if `runs` do not settle that yet."""
    for verdict in runs:
        if runs.count(verdict) * 2 > repeats:
            return verdict
    lead = runs.count("good") - runs.count("bad")
    if len(runs) < repeats:
        return None
    if lead == 0:
        is_even_split = len(runs) == repeats and "good" in runs
        return None if is_even_split else "skip"  # One more run breaks a tie.
    return "good" if lead > 0 else "bad"


def peak_busbw(result: CheckResult) -> float | None:
    """Return the peak bus bandwidth that a check measured. Of several tables, the lowest counts."""
    runs = result.measurement.runs if result.measurement else ()
    return min((run.peak_busbw for run in runs if run.peak_busbw is not None), default=None)


def chosen(good: End, bad: End, names: Sequence[str], rule: Rule) -> list[Criterion]:
    """Return the checks that `names` select, or else all those of BAD that suit the rule."""
    known = {
        check.title: (end.stack, check)
        for end in ((good, bad) if names else (bad,))
        for check in definitions.of_stack(end.stack)
    }
    for name in names:
        if not any(name in (check.name, check.title) for _, check in known.values()):
            message = f"neither {good.name} nor {bad.name} has a check '{name}'"
            raise UsageError(message, where="--check", remedy=suggestion(name, known))
    criteria = [
        Criterion(author, check.title)
        for author, check in known.values()
        if (not names or check.name in names or check.title in names)
        and (rule.min_busbw is None or check.judge == _JUDGE)
    ]
    if not criteria and rule.min_busbw is not None:
        remedy = "It needs a check with `judge: rccl-tests`, such as those of rccl-tests."
        raise UsageError("no check measures bandwidth", where="--min-busbw", remedy=remedy)
    if not criteria:
        raise UsageError(f"{bad.name} has no check to run", remedy="Add `checks` to the recipe.")
    return criteria


def _with_checks_of(author: Component | None, component: Component) -> Component:
    if author is None:
        return component
    # The options of a benchmark, such as its sizes and floors, are part of the test.
    is_benchmark = any(check.judge == _JUDGE for check in author.spec.checks)
    return replace(
        component,
        spec=component.spec.model_copy(update={"checks": author.spec.checks}),
        files=author.files,
        options=author.options if is_benchmark else {**author.options, **component.options},
    )
