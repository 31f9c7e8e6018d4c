"""The outcome of the check `libraries resolve`, from all that its jobs have printed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from imagebuild.checks.image import faults, loading, places
from imagebuild.checks.image.faults import Fault
from imagebuild.checks.image.survey import Survey
from imagebuild.text.excerpt import printable

_FAULTS_SHOWN = 30
_WARNINGS_SHOWN = 8
_REMEDY = "Mend it in the script that installs it, or name its path in `check_exceptions`."


def judge(lines: Iterable[str]) -> tuple[bool, str]:
    """Return whether the check has passed with no exceptions, and the text that explains it."""
    return outcome(lines, ())[:2]


def outcome(lines: Iterable[str], exceptions: Sequence[str]) -> tuple[bool, str, tuple[str, ...]]:
    """Return whether the check has passed, the text that explains it, and its warnings."""
    survey = Survey.of(lines)
    failures, warnings, excepted = [], [], set()
    for fault in faults.of_survey(survey):
        if any(path and places.matches(path, exceptions) for path in (fault.file, fault.other)):
            excepted.add(fault.file)
        elif fault.is_warning or (survey.is_earlier and not fault.was_always_asked):
            warnings.append(fault)
        else:
            failures.append(fault)

    warned = tuple(_as_lines(warnings, _WARNINGS_SHOWN))
    if failures:
        return False, "\n".join([*_as_lines(failures, _FAULTS_SHOWN), _REMEDY]), warned
    if count := sum(bool(each.alone.loads) for each in loading.of_survey(survey)):
        detail = f"{count} ELF files find their libraries, and ours where we have one"
    else:
        detail = "no file that the recipe added loads a library"
    if excepted:
        detail += f"; excepted: {_name_first(excepted)}"
    return True, detail, warned


def _as_lines(found: Iterable[Fault], most: int) -> list[str]:
    """Return a line for each different fault, with the files that have it."""
    files = defaultdict(set)
    for fault in found:
        files[fault.text].add(fault.file)
    lines = []
    for text, paths in files.items():
        unnamed = {path for path in paths if path and path not in text.split()}
        lines.append(printable(f"{text} (for {_name_first(unnamed)})" if unnamed else text, 1000))
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more"]


def _name_first(files: Iterable[str]) -> str:
    """Name the first file for a message, and count the rest."""
    first, *others = sorted(files)
    return first + (f" and {len(others)} more" if others else "")
