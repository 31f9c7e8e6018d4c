"""What all functions of the API share: checking arguments, passing on events, raising `Error`."""

import inspect
import os
import threading
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from imagebuild.api.bisection import Bisection
from imagebuild.api.results import Failure, Problem, Result, from_document
from imagebuild.commands.options import VARIABLES
from imagebuild.errors import ImagebuildError, InternalError, Interrupted, UsageError, expected
from imagebuild.events import Event

P = ParamSpec("P")
T = TypeVar("T")

OnEvent = Callable[[Event], object]


class Error(Exception):
    """Any failure of a call to the API.

    `exit_code` is the command line's for the same failure. `result` is what was done for the
    recipe until then, or None if there is none, as when an option is refused. From `bisect`,
    `bisection` is what it had found until then.
    """

    def __init__(
        self,
        message: str,
        exit_code: int = InternalError.exit_code,
        problems: Sequence[Problem] = (),
        result: Result | None = None,
        bisection: Bisection | None = None,
    ) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.problems = list(problems)
        self.result = result
        self.bisection = bisection


def exception_for(
    error: ImagebuildError, result: Result | None = None, bisection: Bisection | None = None
) -> BaseException:
    """Return what the API raises for a command's error."""
    if isinstance(error, Interrupted):
        # As an Error, Ctrl-C would not stop a loop that catches each recipe's failure.
        return KeyboardInterrupt()
    failure = from_document(Failure, error.as_document())
    lines = []
    for problem in error.problems:
        lines.append(str(problem))
        lines += (f"  | {detail}" for detail in problem.details)
        if problem.remedy:
            lines.append(f"  {problem.remedy}")
    return Error("\n".join(lines), failure.exit_code, failure.problems, result, bisection)


def api_function(function: Callable[P, T]) -> Callable[P, T]:
    """Give a function its defaults from the environment, checked arguments, and `Error`."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            arguments = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{function.__name__}() {error}") from None
        listener = _Listener(arguments.get("on_event"))
        try:
            _add_variables(arguments, signature)
            for name, value in arguments.items():
                _check(name, value, signature.parameters[name].annotation)
            checked: Any = arguments | {"on_event": listener.emit}
            return function(**checked)  # type: ignore[call-arg]
        except Error:
            raise
        except (ImagebuildError, OSError) as error:
            raise exception_for(expected(error)) from None
        except Exception as error:
            remedy = "This is a fault in imagebuild. Please report it, with this traceback."
            fault = InternalError(f"{type(error).__name__}: {error}", remedy=remedy)
            raise exception_for(fault) from error
        finally:
            # The caller's own exception takes the place of whatever it led to.
            if listener.raised:
                raise listener.raised from listener.raised.__cause__

    return call


class _Listener:
    """Calls `on_event` for one event at a time, from whichever thread, until it raises."""

    def __init__(self, on_event: OnEvent | None) -> None:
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


def _add_variables(arguments: dict[str, Any], signature: inspect.Signature) -> None:
    """Fill in the options that were not given from their IMAGEBUILD_* variables."""
    for name, variable in VARIABLES.items():
        text = os.environ.get(variable)
        if text and name in signature.parameters and arguments.get(name) is None:
            arguments[name] = text.split(os.pathsep) if name == "source_dir" else text


def _check(name: str, value: object, annotation: Any) -> None:
    """Refuse a value of the wrong type. Convert nothing: `push="no"` must not publish."""
    try:
        TypeAdapter(annotation, config=ConfigDict(strict=True)).validate_python(value)
    except ValidationError as error:
        reasons = dict.fromkeys(each["msg"] for each in error.errors())
        remedy = f"Check the argument, and {VARIABLES[name]}." if name in VARIABLES else None
        raise UsageError(f"invalid value for {name}", details=reasons, remedy=remedy) from None
