"""What a workflow tells whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass

from imagebuild.errors import Problem
from imagebuild.results.recipe_result import CheckResult, StepResult


@dataclass(frozen=True)
class Noted:
    text: str


@dataclass(frozen=True)
class Warned:
    problem: Problem


@dataclass(frozen=True)
class Started:
    """A step, a check or a transfer has begun. `task` names it until it has ended."""

    task: str
    why: str = ""


@dataclass(frozen=True)
class Progressed:
    task: str
    line: str


@dataclass(frozen=True)
class Ended:
    task: str
    result: StepResult | CheckResult | None = None


Event = Noted | Warned | Started | Progressed | Ended
Emit = Callable[[Event], None]
Output = Callable[[str], None]
