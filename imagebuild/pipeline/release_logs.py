"""Finding the histories that a command names, with or without a checkout of the recipes."""

from collections.abc import Iterator, Sequence

from imagebuild.errors import ImagebuildError, UsageError, suggestion
from imagebuild.oci.reference import Reference, parse_repository
from imagebuild.oci.registry import Registry
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.tags import Destination
from imagebuild.release.history import ReleaseLog

_TO_NAME_ONE = "Give --repository, or set IMAGEBUILD_REPOSITORY."


def find(
    registry: Registry, project: Project, names: Sequence[str], every: bool, repository: str | None
) -> list[ReleaseLog]:
    """Return the history of each named recipe or, with `every`, all that the repositories have."""
    if bool(names) == every:
        raise UsageError("either name some recipes, or give --all")
    given = parse_repository(repository, "--repository") if repository else None
    if every:
        places = [given] if given else _repositories_of(project)
        found = [log for place in places for log in ReleaseLog.all_in(registry, place)]
        if not found:  # A mistyped repository must not pass for one that contains nothing.
            message = f"no recipe has a release in {', '.join(each.repository for each in places)}"
            raise UsageError(message, remedy="Check the repository's name.")
        return found
    logs = (log for name in names for log in _named(registry, project, name, given))
    return list({(log.repository, log.recipe): log for log in logs}.values())


def _repositories_of(project: Project) -> list[Reference]:
    stacks = (stack for name in project.all() for stack in project.load(name).stacks)
    places = dict.fromkeys(Destination().repository_of(each) for each in stacks if each.repository)
    if not places:
        raise UsageError("no recipe here names a repository", remedy=_TO_NAME_ONE)
    return list(places)


def _named(
    registry: Registry, project: Project, name: str, given: Reference | None
) -> Iterator[ReleaseLog]:
    """Yield the history of each variant of a recipe, and the one under the very name."""
    own = ReleaseLog(registry, given, name) if given else None
    is_released = own is not None and not own.is_empty()
    if own and is_released:
        yield own
    if not project.has(name) and not is_released:
        raise _unknown(registry, project, name, given)
    try:
        stacks = project.load(name).stacks
    except ImagebuildError:
        if is_released:  # What it has released does not depend on today's file.
            return
        raise
    for stack in stacks:
        yield ReleaseLog(registry, given or Destination().repository_of(stack), stack.name)


def _unknown(
    registry: Registry, project: Project, name: str, given: Reference | None
) -> UsageError:
    message = f"there is no recipe '{name}' in {project.folder} or among the shipped recipes"
    if given is None:
        return UsageError(message, remedy=f"{suggestion(name, project.available())} {_TO_NAME_ONE}")
    released = [log.recipe for log in ReleaseLog.all_in(registry, given)]
    return UsageError(
        f"{message}, and none has a release in {given.repository}",
        remedy=suggestion(name, released or project.available()),
    )
