"""What a step's log has to tell the user: its warnings, and why it failed."""

from collections.abc import Iterator

from imagebuild.engine.types import BuildFailure
from imagebuild.errors import Problem, StepError
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import Task
from imagebuild.text import excerpt

_KILLED = 137
_WARNING = "imagebuild: warning: "
_MOVED_PACKAGE = "imagebuild: package: "


def warnings(keyed: KeyedStep, task: Task) -> Iterator[Problem]:
    """Yield the warnings that imagebuild's own scripts wrote to a step's log."""
    packages = []
    for line in task.lines():
        if line.startswith(_WARNING):
            yield Problem(excerpt.printable(line.removeprefix(_WARNING)), task.name)
        elif line.startswith(_MOVED_PACKAGE):
            packages.append(excerpt.printable(line.removeprefix(_MOVED_PACKAGE)))
    if packages and keyed.step.component is None:  # In a compile, they do not reach the image.
        message = f"step {task.name} changed packages that the image already had"
        yield Problem(message, details=list(packages))


def error(failure: BuildFailure, task: Task, shell: str | None) -> StepError:
    """Return the error for a failed build. `shell` is the command that opens the step, if any."""
    message = f"step {task.name} failed"
    details = excerpt.of_failure(task.lines())
    if failure.status:
        message += f" with exit status {failure.status}"
    else:
        details = [*details, failure.message]
    task.output(f"{failure.message}\n")
    remedy = "Finished steps are kept."
    if failure.remedy:
        remedy = failure.remedy
    elif failure.status == _KILLED:
        remedy = "It was killed, probably for lack of memory. Try a lower --jobs, or `alone: true`."
    elif shell:
        remedy += f" To look around in this one, run `{shell}`."
    return StepError(message, where=task.log, remedy=remedy, details=details)
