"""A stack's checks as jobs to run, and the outcome that each one's output shows."""

import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

from imagebuild import resources
from imagebuild.checks import linkage
from imagebuild.checks.rccl_tests import verdict
from imagebuild.host.job import Exit, Job
from imagebuild.recipe import conditions, layout
from imagebuild.recipe.spec import CheckSpec
from imagebuild.recipe.stack import Component, Stack
from imagebuild.results.measurement import Measurement
from imagebuild.results.recipe_result import CheckResult, Outcome
from imagebuild.results.tier import TIERS, Tier
from imagebuild.steps import environment
from imagebuild.text import excerpt

Lines = Callable[[], Iterable[str]]
"""A log, which may be too long to hold, from its start on each call."""

Search = Callable[[str], bool | None]
"""Tells whether a check's output matches a pattern, or gives None at the check's deadline."""

# The check that every image gets belongs to no recipe, so a newer imagebuild does not take back
# the pass that it gave to a published digest.
_LINKAGE_HASH = "7dd0bc8ff61e998002d94c12cd84bdbf413de2e8478bb5bf19688eb6f6f82a36"


@dataclass(frozen=True)
class CheckOutcome:
    passed: bool
    detail: str
    warnings: tuple[str, ...] = ()
    measurement: Measurement | None = None


@dataclass(frozen=True)
class Check:
    name: str
    tier: Tier
    job: Job
    component: str | None = None
    expect: str | None = None
    judge: str | None = None

    @cached_property
    def hash(self) -> str:
        """Of what the check demands. What it is told of the image belongs to the digest."""
        if self.judge == "linkage":
            return _LINKAGE_HASH
        job = self.job
        files = {name: sha256(content).hexdigest() for name, content in job.files.items()}
        options = {k: v for k, v in job.env.items() if k.startswith("OPTION_") or k == "EACH"}
        parts = [
            self.title,
            self.tier,
            job.script.decode(),
            files,
            options,
            self.expect,
            self.judge,
        ]
        return sha256(json.dumps([*parts, job.timeout], sort_keys=True).encode()).hexdigest()

    def result(self, outcome: Outcome, detail: str) -> CheckResult:
        return CheckResult(self.name, self.tier, outcome, detail, self.component)

    @property
    def title(self) -> str:
        return f"{self.component}: {self.name}" if self.component else self.name


def of_stack(stack: Stack) -> tuple[Check, ...]:
    """Cheapest tier first."""
    facts = conditions.facts_of_stack(stack)
    owners = [
        *((each, each.spec.checks) for each in stack.components.values()),
        (None, stack.checks),
    ]
    written = [
        check
        for component, specs in owners
        for spec in specs
        if conditions.hold(spec.when, facts)
        for check in _checks(stack, component, spec)
    ]
    checks = sorted([*_linkage(stack), *written], key=lambda check: TIERS.index(check.tier))
    return tuple(_told_apart(checks))


def judge(check: Check, ended: Exit, lines: Lines, search: Search | None = None) -> CheckOutcome:
    """Give a check's outcome. Without `search`, `expect` is looked for with no deadline."""
    reasons = []
    if ended.status is None:
        reasons.append(f"stopped at its deadline of {check.job.timeout:g} s")
    elif ended.status:
        reasons.append(f"exited with status {ended.status}")
    elif check.expect:
        found = search(check.expect) if search else _found(check.expect, lines())
        if found is None:
            deadline = f"its deadline of {check.job.timeout:g} s"
            reasons.append(f"the search of its output for /{check.expect}/ passed {deadline}")
        elif not found:
            reasons.append(f"its output has no match for /{check.expect}/")

    if check.judge == "rccl-tests":
        return _measured(check, reasons, lines)
    if reasons:
        return _failed(reasons, lines)
    if check.judge == "linkage":
        return CheckOutcome(*linkage.judge(lines()), linkage.warnings(lines()))
    last = "".join(deque((line for line in lines() if line.strip()), 1))
    warnings = (line.removeprefix("warning: ") for line in lines() if line.startswith("warning: "))
    return CheckOutcome(
        True, excerpt.printable(last, 1000), tuple(map(excerpt.printable, deque(warnings, 5)))
    )


def _measured(check: Check, reasons: list[str], lines: Lines) -> CheckOutcome:
    requirements = verdict.Requirements.of_check(check.job.env, fabric=check.tier == "fabric")
    measured = verdict.judge(lines(), requirements)
    measured = replace(measured, reasons=(*reasons, *measured.reasons))
    if not measured.reasons:
        return CheckOutcome(True, verdict.summary(measured), measurement=measured)
    causes = [f"likely cause: {cause}" for cause in measured.causes]
    failed = _failed(
        [*measured.reasons, *causes], lambda: (x for x in lines() if " INFO " not in x)
    )
    return replace(failed, measurement=measured)


def _failed(reasons: list[str], lines: Lines) -> CheckOutcome:
    shown = excerpt.of_failure(lines(), tail=8, errors=3)
    said = [line.partition("error: ")[2] for line in shown if line.startswith("error: ")]
    return CheckOutcome(False, "\n".join(["; ".join([*reasons, *said[-1:]]), *shown]))


def _checks(stack: Stack, component: Component | None, spec: CheckSpec) -> Iterator[Check]:
    env = environment.prefixes(stack.components.values())
    env |= {"ROCM_PATH": stack.base.rocm_path, "GPU_TARGETS": ";".join(stack.gpu_targets)}
    files = {}
    if component:
        env |= environment.for_script(stack, component)
        env |= environment.options(component)
        files = {file.name: file.content for file in component.files}
    owner = component.name if component else None
    for each in env[environment.option_variable(spec.each)].split() if spec.each else [""]:
        job = Job(spec.run.encode(), env | {"EACH": each} if each else env, files, spec.timeout)
        yield Check(
            spec.name.replace("{each}", each), spec.tier, job, owner, spec.expect, spec.judge
        )


def _linkage(stack: Stack) -> Iterator[Check]:
    prefixes = {layout.own_prefix(stack, each) for each in stack.components.values()}
    if folders := " ".join(sorted(filter(None, prefixes))):
        script = resources.script("survey-linkage.sh")
        env = {"FOLDERS": folders, "ROCM_PATH": stack.base.rocm_path}
        helper = {"survey-shadows.sh": resources.script("survey-shadows.sh")}
        job = Job(script, env, helper, timeout=1800, as_root=True)
        yield Check("libraries resolve", "static", job, judge="linkage")


def _told_apart(checks: Iterable[Check]) -> Iterator[Check]:
    seen: Counter[str] = Counter()
    for check in checks:
        seen[check.title] += 1
        count = seen[check.title]
        yield check if count == 1 else replace(check, name=f"{check.name} ({count})")


def _found(pattern: str, lines: Iterable[str]) -> bool:
    return re.search(pattern, "".join(lines), re.MULTILINE) is not None
