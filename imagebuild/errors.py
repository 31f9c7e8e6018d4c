"""Every failure that imagebuild expects, each with its exit code."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import ClassVar, Self

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True)
class Problem:
    """What happened, where, and what to do. Both errors and warnings are made of these."""

    message: str
    where: str | None = None
    remedy: str | None = None
    details: list[str] = field(default_factory=list, hash=False)

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


@dataclass(frozen=True)
class Failure:
    """An error as a result and its JSON hold it."""

    exit_code: int
    message: str
    problems: list[Problem]

    def as_error(self) -> "ImagebuildError":
        kinds = ImagebuildError.__subclasses__()
        return next(each for each in kinds if each.exit_code == self.exit_code).of(self.problems)


class ImagebuildError(Exception):
    """One or more problems that end a command."""

    exit_code: ClassVar[int]

    def __init__(
        self,
        message: str,
        *,
        where: object = None,
        remedy: str | None = None,
        details: Iterable[str] = (),
    ) -> None:
        place = None if where is None else str(where)
        self.problems: tuple[Problem, ...] = (Problem(message, place, remedy, list(details)),)
        super().__init__(message)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    @property
    def failure(self) -> Failure:
        return Failure(self.exit_code, str(self), list(self.problems))

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> Self:
        """Return one error that reports all of `problems`, without repeats."""
        error = cls("")
        error.problems = tuple(dict.fromkeys(problems))
        return error


class AnswerIsNo(ImagebuildError):
    """The command worked, and found drift or a regression."""

    exit_code = 1


class UsageError(ImagebuildError):
    """An option, an argument or an environment variable is wrong."""

    exit_code = 2


class RecipeError(ImagebuildError):
    """A recipe, or a file that it refers to, is invalid."""

    exit_code = 2


class SourceError(ImagebuildError):
    """A source cannot be fetched or does not match its pin, or the lock cannot be used."""

    exit_code = 3


class StepError(ImagebuildError):
    """A build step failed."""

    exit_code = 4


class CheckError(ImagebuildError):
    """A check failed, or was skipped where publishing needs it."""

    exit_code = 5


class EngineError(ImagebuildError):
    """The Docker engine cannot be reached, or it failed."""

    exit_code = 6


class RegistryError(ImagebuildError):
    """A registry cannot be reached, or it refused a request."""

    exit_code = 6


class InternalError(ImagebuildError):
    """imagebuild itself has a bug."""

    exit_code = 70


class Interrupted(ImagebuildError):
    """The run was stopped by Ctrl-C or a signal."""

    exit_code = 130


def joined(errors: Iterable[ImagebuildError | None]) -> ImagebuildError | None:
    """Merge errors into one, or return None if there are none.

    The result has the exit code of the first error, unless one of them is Interrupted.
    """
    listed = sorted(filter(None, errors), key=lambda error: not isinstance(error, Interrupted))
    if not listed:
        return None
    return listed[0].of(problem for error in listed for problem in error.problems)


def suggestion(typed: str, known: Iterable[str]) -> str:
    """Return a remedy for an unknown name: suggest the nearest known name, or list them."""
    names = sorted(known)
    if nearest := get_close_matches(typed, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    if not names:
        return "There are none to choose from."
    listed = ", ".join(names[:30])
    if len(names) > 30:
        listed += ", and more"
    return f"Choose from: {listed}."


def expected(error: ImagebuildError | OSError | KeyboardInterrupt) -> ImagebuildError:
    """Convert an OSError or a Ctrl-C to an ImagebuildError, which has an exit code."""
    if isinstance(error, ImagebuildError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Interrupted("interrupted", remedy="Finished steps are kept: run it again to go on.")
    message = error.strerror or str(error)
    if error.errno in _DISK_FULL:
        remedy = "Free some space; `imagebuild gc` can help."
        # Of a copy's two files, the second is the one that was written.
        return SourceError(message, where=error.filename2 or error.filename, remedy=remedy)
    return SourceError(message, where=error.filename, remedy="Check the path.")


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Name `place` in the error of a full disk. A write to an open file names nothing."""
    try:
        yield
    except OSError as error:
        if error.errno in _DISK_FULL and error.filename is None:
            error.filename = str(place)
        raise
