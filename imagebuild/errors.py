"""Every failure that imagebuild expects, each with its exit code."""

import errno
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from typing import ClassVar, Self


@dataclass(frozen=True)
class Problem:
    """What happened, where, and what to do. Errors and warnings are both told this way."""

    message: str
    where: str | None = None
    remedy: str | None = None
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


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
        self.problems: tuple[Problem, ...] = (Problem(message, place, remedy, tuple(details)),)
        super().__init__(message)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    def as_document(self) -> dict[str, object]:
        problems = [asdict(problem) for problem in self.problems]
        return {"exit_code": self.exit_code, "message": str(self), "problems": problems}

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> Self:
        """One error that reports all of `problems` at once."""
        error = cls("")
        error.problems = tuple(dict.fromkeys(problems))
        return error


class AnswerIsNo(ImagebuildError):
    """The command worked, and found drift or a regression."""

    exit_code = 1


class UsageError(ImagebuildError):
    exit_code = 2


class RecipeError(ImagebuildError):
    exit_code = 2


class SourceError(ImagebuildError):
    """A source cannot be had or is not what was pinned, or the lock cannot be used."""

    exit_code = 3


class StepError(ImagebuildError):
    exit_code = 4


class CheckError(ImagebuildError):
    """A check failed, or was skipped where publishing needs it."""

    exit_code = 5


class EngineError(ImagebuildError):
    exit_code = 6


class RegistryError(ImagebuildError):
    exit_code = 6


class InternalError(ImagebuildError):
    exit_code = 70


class Interrupted(ImagebuildError):
    exit_code = 130


def joined(errors: Iterable[ImagebuildError | None]) -> ImagebuildError | None:
    """One error for all, with the first one's exit code, unless the run was interrupted."""
    listed = sorted(filter(None, errors), key=lambda error: not isinstance(error, Interrupted))
    return listed[0].of(p for error in listed for p in error.problems) if listed else None


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A remedy for a name that is not among `known`: the nearest one, or else all of them."""
    names = sorted(known)
    if nearest := get_close_matches(typed, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    listed = ", ".join(names[:30]) + (", and more" if names[30:] else "")
    return f"Choose from: {listed}." if names else "There are none to choose from."


def expected(error: ImagebuildError | OSError | KeyboardInterrupt) -> ImagebuildError:
    """The same failure, with an exit code."""
    if isinstance(error, ImagebuildError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Interrupted("interrupted", remedy="Finished steps are kept: run it again to go on.")
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = "Free some space; `imagebuild gc` can help." if is_full else "Check the path."
    return SourceError(error.strerror or str(error), where=error.filename, remedy=remedy)
