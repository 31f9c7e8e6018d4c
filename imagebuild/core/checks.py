"""A stack's checks as jobs to run, and the outcome that each one's output shows."""

import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

from imagebuild.core import conditions, environment, excerpt, layout, linkage, resources
from imagebuild.core.rccl_tests import verdict
from imagebuild.model.job import Exit, Job
from imagebuild.model.measurement import Measurement
from imagebuild.model.recipe import CheckSpec
from imagebuild.model.result import CheckResult, Outcome
from imagebuild.model.stack import Component, Option, Stack
from imagebuild.model.tier import TIERS, Tier

Lines = Callable[[], Iterable[str]]
"""A log, which may be too long to hold, from its start on each call."""

_WINDOW = 1 << 22


@dataclass(frozen=True)
class Finding:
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


def judge(check: Check, ended: Exit, lines: Lines) -> Finding:
    reasons = []
    if ended.status is None:
        reasons.append(f"stopped at its deadline of {check.job.timeout:g} s")
    elif ended.status:
        reasons.append(f"exited with status {ended.status}")
    elif check.expect and not _found(check.expect, lines()):
        reasons.append(f"its output has no match for /{check.expect}/")

    if check.judge == "rccl-tests":
        return _measured(check, reasons, lines)
    if reasons:
        return _failed(reasons, lines)
    if check.judge == "linkage":
        return Finding(*linkage.judge(lines()))
    last = "".join(deque((line for line in lines() if line.strip()), 1))
    warnings = (line.removeprefix("warning: ") for line in lines() if line.startswith("warning: "))
    return Finding(
        True, excerpt.printable(last, 1000), tuple(map(excerpt.printable, deque(warnings, 5)))
    )


def _measured(check: Check, reasons: list[str], lines: Lines) -> Finding:
    demands = verdict.Demands.of_check(check.job.env, fabric=check.tier == "fabric")
    measured = verdict.judge(lines(), demands)
    measured = replace(measured, reasons=(*reasons, *measured.reasons))
    if not measured.reasons:
        return Finding(True, verdict.summary(measured), measurement=measured)
    causes = [f"likely cause: {cause}" for cause in measured.causes]
    failed = _failed(
        [*measured.reasons, *causes], lambda: (x for x in lines() if " INFO " not in x)
    )
    return replace(failed, measurement=measured)


def _failed(reasons: list[str], lines: Lines) -> Finding:
    shown = excerpt.of_failure(lines(), tail=8, errors=3)
    said = [line.partition("error: ")[2] for line in shown if line.startswith("error: ")]
    return Finding(False, "\n".join(["; ".join([*reasons, *said[-1:]]), *shown]))


def _checks(stack: Stack, component: Component | None, spec: CheckSpec) -> Iterator[Check]:
    env = environment.prefixes(stack.components.values())
    env |= {"ROCM_PATH": stack.base.rocm_path, "GPU_TARGETS": ";".join(stack.gpu_targets)}
    files = {}
    if component:
        env |= environment.for_script(stack, component)
        env |= {_variable(name): _text(value) for name, value in component.options.items()}
        files = {file.name: file.content for file in component.files}
    owner = component.name if component else None
    for each in env[_variable(spec.each)].split() if spec.each else [""]:
        job = Job(spec.run.encode(), env | {"EACH": each} if each else env, files, spec.timeout)
        yield Check(
            spec.name.replace("{each}", each), spec.tier, job, owner, spec.expect, spec.judge
        )


def _variable(option: str) -> str:
    return "OPTION_" + option.upper().replace("-", "_")


def _text(option: Option) -> str:
    if isinstance(option, bool):
        return str(option).lower()
    return option if isinstance(option, str) else " ".join(option)


def _linkage(stack: Stack) -> Iterator[Check]:
    prefixes = {layout.own_prefix(stack, each) for each in stack.components.values()}
    if folders := " ".join(sorted(filter(None, prefixes))):
        script = resources.script("survey-linkage.sh")
        job = Job(script, {"FOLDERS": folders}, timeout=1800, as_root=True)
        yield Check("libraries resolve", "static", job, judge="linkage")


def _told_apart(checks: Iterable[Check]) -> Iterator[Check]:
    seen: Counter[str] = Counter()
    for check in checks:
        seen[check.title] += 1
        count = seen[check.title]
        yield check if count == 1 else replace(check, name=f"{check.name} ({count})")


def _found(pattern: str, lines: Iterable[str]) -> bool:
    """Searches in overlapping windows, so a match may span lines in a log of any length."""
    search = re.compile(pattern, re.MULTILINE).search
    window: list[str] = []
    size = 0
    for line in lines:
        window.append(line)
        size += len(line)
        if size > _WINDOW:
            if search("".join(window)):
                return True
            window, size = window[-20:], 0
    return search("".join(window)) is not None
