"""The progress events that a command sends to whoever displays them."""

from collections.abc import Callable
from dataclasses import dataclass

from imagebuild.errors import Problem
from imagebuild.results.recipe_result import CheckResult, StepResult


@dataclass(frozen=True)
class Noted:
    """A line of information for the user."""

    text: str


@dataclass(frozen=True)
class Warned:
    """A problem that does not stop the command."""

    problem: Problem


@dataclass(frozen=True)
class Started:
    """A step, a check or a transfer has begun. Its later events carry the same `task`."""

    task: str
    why: str = ""


@dataclass(frozen=True)
class Progressed:
    """A running task has printed a line."""

    task: str
    line: str


@dataclass(frozen=True)
class Ended:
    """A task has finished. Steps and checks give their result."""

    task: str
    result: StepResult | CheckResult | None = None


Event = Noted | Warned | Started | Progressed | Ended
Emit = Callable[[Event], None]
"""A function that receives each event."""
Output = Callable[[str], None]
"""A function that receives a program's output as it arrives, not always in whole lines."""
