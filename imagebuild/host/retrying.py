"""Trying again after a network fault. Nothing else is ever retried."""

import os
from collections.abc import Callable
from typing import TypeVar

import tenacity

from imagebuild.errors import ImagebuildError, Problem, UsageError
from imagebuild.events import Emit, Warned

ATTEMPTS = 5
LONGEST_WAIT = 300

T = TypeVar("T")


class Transient(Exception):
    """A temporary fault that is worth a retry. `error` is raised if the last attempt fails too."""

    def __init__(self, error: ImagebuildError, retry_after: float | None = None) -> None:
        self.error = error
        self.retry_after = retry_after


def is_transient(status: int) -> bool:
    return status in (408, 429, 500, 502, 503, 504)


def retried(attempt: Callable[[], T], emit: Emit) -> T:
    """Return the result of `attempt`. Call it again, after a wait, when it raises Transient."""
    backoff = tenacity.wait_exponential(_first_wait())

    def fault(state: tenacity.RetryCallState) -> Transient:
        assert state.outcome is not None
        raised = state.outcome.exception()
        assert isinstance(raised, Transient)
        return raised

    def wait(state: tenacity.RetryCallState) -> float:
        return min(max(fault(state).retry_after or 0, backoff(state)), LONGEST_WAIT)

    def warn(state: tenacity.RetryCallState) -> None:
        emit(Warned(Problem(f"{fault(state).error}; trying again in {state.upcoming_sleep:g} s")))

    try:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Transient),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=wait,
            before_sleep=warn,
            reraise=True,
        )(attempt)
    except Transient as last:
        raise last.error from None


def _first_wait() -> float:
    try:
        return max(0, float(os.environ.get("IMAGEBUILD_RETRY_WAIT") or 1))
    except ValueError:
        raise UsageError("IMAGEBUILD_RETRY_WAIT must be a number of seconds") from None
