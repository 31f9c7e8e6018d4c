"""A command, and calling it from a program: with checked arguments, events, and `Error`."""

import inspect
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, ParamSpec, TypeVar

from imagebuild.commands.options import Request, parameters, require_type
from imagebuild.errors import (
    ImagebuildError,
    InternalError,
    Interrupted,
    Problem,
    UsageError,
    expected,
)
from imagebuild.events import Emit, Event
from imagebuild.results.bisection import Bisection
from imagebuild.results.recipe_result import RecipeResult

P = ParamSpec("P")
R = TypeVar("R", bound=Request)
T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    emit: Emit
    is_program: bool = False
    """A program gets one result, so it may not name a whole matrix."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    """What a command found, in each form that its callers take."""

    result: T
    """What a program gets. It is the JSON too, unless `document` says otherwise."""
    text: Iterable[str] = ()
    error: ImagebuildError | None = None
    document: Mapping[str, object] | None = None
    formats: Mapping[str, "Answer[T]"] = field(default_factory=dict)
    """What to answer instead, for each of the command's `formats`."""
    verbatim: str | None = None
    """JSON to print as it is, with or without --json."""
    summary: Iterable[str] = ()
    """Markdown for the page of a CI job."""
    outputs: Mapping[str, str] = field(default_factory=dict)
    """Values for the next steps of a CI job."""


class Error(Exception):
    """Any failure of a call to the API.

    `exit_code` is the command line's for the same failure. `found` is what the function would have
    returned, as far as it got, or None if it got nowhere, as when an option is refused.
    """

    def __init__(
        self,
        message: str,
        exit_code: int = InternalError.exit_code,
        problems: Sequence[Problem] = (),
        found: Any = None,
    ) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.problems = list(problems)
        self.found = found
        self.result = found if isinstance(found, RecipeResult) else None
        self.bisection = found if isinstance(found, Bisection) else None


class Command(Generic[P, T]):
    """A request class with the function that runs it. A program calls it as it would the class."""

    __name__: str
    """Its name in the API, which the table of commands gives it."""

    def __init__(
        self,
        request: Callable[P, R],
        run: Callable[[R, Caller], Answer[T]],
        formats: Mapping[str, str] | None = None,
    ) -> None:
        """`formats` has the help of each switch that chooses another text, such as --markdown."""
        assert isinstance(request, type)
        self.request: Any = request
        self.formats = formats or {}
        self.parameters = parameters(request)
        self._run = run
        self.__doc__ = request.__doc__
        self.__signature__ = inspect.signature(request).replace(
            return_annotation=inspect.Signature.empty
        )

    def answer(self, request: Any, caller: Caller) -> Answer[T]:
        """Run a request. The environment gives the options that it leaves out."""
        for parameter in self.parameters:
            value = parameter.from_environment()
            if value is not None and getattr(request, parameter.name) is None:
                require_type(parameter, value)
                request = replace(request, **{parameter.name: value})
        return self._run(request, caller)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        request = self.request(*args, **kwargs)
        listener = _Listener(request.on_event)
        try:
            if not (request.on_event is None or callable(request.on_event)):
                raise UsageError("invalid value for on_event", remedy="Give a function.")
            for parameter in self.parameters:
                if (value := getattr(request, parameter.name)) is not parameter.default:
                    require_type(parameter, value)
            answer = self.answer(request, Caller(listener.emit, is_program=True))
        except (ImagebuildError, OSError) as error:
            raise _for_a_program(expected(error)) from None
        except Exception as error:
            remedy = "This is a fault in imagebuild. Please report it, with this traceback."
            fault = InternalError(f"{type(error).__name__}: {error}", remedy=remedy)
            raise _for_a_program(fault) from error
        finally:
            # The caller's own exception takes the place of whatever it led to.
            if listener.raised:
                raise listener.raised from listener.raised.__cause__
        if answer.error:
            raise _for_a_program(answer.error, answer.result)
        return answer.result


def _for_a_program(error: ImagebuildError, found: object = None) -> BaseException:
    if isinstance(error, Interrupted):
        # As an Error, Ctrl-C would not stop a loop that catches each recipe's failure.
        return KeyboardInterrupt()
    lines = []
    for problem in error.problems:
        lines.append(str(problem))
        lines += (f"  | {detail}" for detail in problem.details)
        if problem.remedy:
            lines.append(f"  {problem.remedy}")
    return Error("\n".join(lines), error.exit_code, error.problems, found)


class _Listener:
    """Calls `on_event` for one event at a time, from whichever thread, until it raises."""

    def __init__(self, on_event: Callable[[Event], object] | None) -> None:
        self.raised: Exception | None = None
        self._on_event = on_event
        self._lock = threading.Lock()

    def emit(self, event: Event) -> None:
        with self._lock:
            if self._on_event is None or self.raised:
                return
            try:
                self._on_event(event)
            except Exception as error:
                self.raised = error
                raise
