"""`bump` and `outdated`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from imagebuild.errors import ImagebuildError, Problem, RecipeError, UsageError
from imagebuild.events import Noted, Warned
from imagebuild.pins import stated
from imagebuild.pins.resolver import PinResolver, about
from imagebuild.pins.target import Target
from imagebuild.recipe.source import GitRef, PrivateFile, Refs
from imagebuild.recipe.stack import Component, Stack
from imagebuild.services import Services
from imagebuild.update import differences, upstream
from imagebuild.update.differences import Difference, Side
from imagebuild.update.edit import Edit
from imagebuild.update.interface import Workspace
from imagebuild.update.upstream import BASE

_MAX_COMBINATIONS = 500


@dataclass(frozen=True)
class NewerVersion:
    version: str
    forbidden: str | None = None
    """The rule that it would break."""


@dataclass(frozen=True)
class Outdated:
    component: str
    current: str | None
    newer: tuple[NewerVersion, ...] = ()
    note: str | None = None
    error: ImagebuildError | None = None


@dataclass(frozen=True)
class Bumped:
    workspace: Workspace
    own: Sequence[Difference]
    followers: Sequence[Difference]
    unaffected: Sequence[str]
    """Children that name a version of their own."""


def bump(workspace: Workspace, wanted: Mapping[str, str | None], resolver: PinResolver) -> Bumped:
    """A version of None is the latest that the rules allow. Nothing is saved here."""
    services, stack = resolver.services, workspace.targets()[0].stack
    for name in wanted:
        upstream.require_subject(stack, name)
        _require_no_axis(stack, name)
    latest = _latest(workspace, [name for name, typed in wanted.items() if typed is None], services)
    edits = [
        *latest,
        *(_edit(stack, name, typed, services) for name, typed in wanted.items() if typed),
    ]
    edits = [
        edit
        for edit in edits
        if (now := stack.document.get(*edit.path)) is None or now.text != edit.value
    ]
    if not edits:
        return Bumped(workspace, (), (), ())

    after = workspace.edited(edits)
    after = after.edited(list(_new_checksums(stack, after.targets()[0].stack, resolver)))
    earlier = {t.stack.name: t for t in (*workspace.targets(), *workspace.descendants())}
    own = [_settle(earlier[target.stack.name], target, resolver) for target in after.targets()]
    children = [
        _settle(earlier[t.stack.name], t, resolver)
        for t in after.descendants()
        if t.stack.name in earlier
    ]
    for warning in _left_to_do(stack, edits):
        services.emit(Warned(warning))
    followers = [each for each in children if each.changes]
    return Bumped(after, own, followers, [each.b for each in children if not each.changes])


def outdated(workspace: Workspace, stack: Stack, services: Services) -> Iterator[Outdated]:
    for name in (BASE, *stack.components):
        try:
            yield _outdated(workspace, stack, name, services)
        except ImagebuildError as error:
            yield Outdated(name, upstream.current(stack, name), note=str(error), error=error)


def _left_to_do(stack: Stack, edits: Sequence[Edit]) -> Iterator[Problem]:
    for edit in edits:
        if edit.path[0] == BASE and stack.base.rocm:
            where = str(stack.document.origin_of("base", "rocm"))
            remedy = "If the new base has another ROCm, edit that line: a build compares the two."
            yield Problem(f"base.rocm is still {stack.base.rocm}", where, remedy)
        elif edit.path[-1] == "commit" and upstream.has_version(stack.components[edit.path[1]]):
            remedy = "Add `version` beside it, so that flags and rules know which release it is."
            yield Problem(f"{edit.path[1]} is now a commit of no stated version", remedy=remedy)


def _settle(before: Target, after: Target, resolver: PinResolver) -> Difference:
    """Pins what the bump brought in, and tries the patches on it."""
    old, new, held = before.stack, after.stack, before.locks.read()
    # A child may have leant on a pin that its parent has just given up.
    lock = {request: held[request] for request in new.requests if request in held}
    for name, request in resolver.lockable(new):
        if request not in old.requests and request not in after.locks.read():
            lock[request] = resolver.now(new, name)
    after.locks.record(lock)
    now = stated.known(new, after.locks.read())
    for name, component in new.components.items():
        if name in now.sources and component.source != old.components[name].source:
            _try_source(component, now.sources[name], resolver.services)
    return differences.between(
        Side(old.name, old, stated.known(old, held)), Side(new.name, new, now)
    )


def _try_source(component: Component, pin: str, services: Services) -> None:
    """A commit that was typed in full has not been looked for yet."""
    source = component.source
    if component.patches or (isinstance(source, GitRef) and source.stated_pin):
        services.emit(Noted(f"{component.name}: trying {source}"))
        with about(component):
            services.sources.fetch(component, pin)
            with services.sources.unpacked(component, pin):
                pass


def _new_checksums(old: Stack, new: Stack, resolver: PinResolver) -> Iterator[Edit]:
    """A sha256 that stands beside the version was the old version's."""
    for name, component in new.components.items():
        if component.spec.sha256 and component.source != old.components[name].source:
            yield Edit(("components", name, "sha256"), resolver.source(component))


def _edit(stack: Stack, name: str, typed: str, services: Services) -> Edit:
    if name == BASE:
        return upstream.edit_base(stack, typed)
    component = stack.components[name]
    names_ref = isinstance(component.source, GitRef) and not upstream.is_by_version(component)
    return upstream.edit_component(
        component, typed, _refs(component, services) if names_ref else Refs()
    )


def _latest(workspace: Workspace, names: Sequence[str], services: Services) -> list[Edit]:
    """The newest releases that the rules allow together. The first that is named has its pick."""
    stack = workspace.targets()[0].stack
    choices: list[list[Edit | None]] = []
    for name in names:
        if isinstance(newer := _newer(stack, name, services), str):
            raise UsageError(f"cannot tell the latest {name}: {newer}", remedy="Name the version.")
        choices.append([*(_listed_edit(stack, name, each) for each in reversed(newer)), None])
    for tried, combination in enumerate(islice(product(*choices), _MAX_COMBINATIONS)):
        edits = [edit for edit in combination if edit]
        if not (edits and (why := _forbidden(workspace, edits))):
            return edits
        if not tried:
            services.emit(
                Warned(Problem(f"passing over {', '.join(e.value for e in edits)}: {why}"))
            )
    raise UsageError("the rules forbid the newest combinations", remedy="Name the versions.")


def _outdated(workspace: Workspace, stack: Stack, name: str, services: Services) -> Outdated:
    found = Outdated(name, upstream.current(stack, name))
    if isinstance(newer := _newer(stack, name, services), str):
        return replace(found, note=newer)
    judged = (
        NewerVersion(each, _forbidden(workspace, [_listed_edit(stack, name, each)]))
        for each in newer
    )
    return replace(found, newer=tuple(judged))


def _listed_edit(stack: Stack, name: str, version: str) -> Edit:
    if name == BASE:
        return upstream.edit_base(stack, version)
    return upstream.edit_component(stack.components[name], version, Refs(tags=[version]))


def _forbidden(workspace: Workspace, edits: Sequence[Edit]) -> str | None:
    try:
        workspace.edited(edits).targets()
    except RecipeError as error:
        return error.problems[0].message
    return None


def _newer(stack: Stack, name: str, services: Services) -> list[str] | str:
    """The newer releases, or why there is no telling."""
    if name == BASE:
        if PinResolver(services).is_local(stack.base):
            return "it is in no registry"
        return upstream.newer_base_tags(stack, services.registry.tags(stack.base.image))
    component = stack.components[name]
    spec, source = component.spec, component.source
    if component.from_base:
        return "it comes with the base"
    if not upstream.has_version(component):
        return "it has no version to compare"
    if isinstance(source, PrivateFile) and (files := services.sources.private_files()):
        return upstream.newer_named(component, spec.file or "", files)
    if isinstance(source, PrivateFile):
        return "no --source-dir has any file"
    if source and spec.git:
        return upstream.newer_tags(component, _refs(component, services).tags)
    return "it names no git repository to list tags from"


def _refs(component: Component, services: Services) -> Refs:
    source = component.source
    repository = (
        source if isinstance(source, GitRef) else GitRef(component.spec.git or "", "tag", "")
    )
    with about(component):
        return services.sources.refs(repository)


def _require_no_axis(stack: Stack, name: str) -> None:
    matrix = stack.document.get("matrix")
    for path, values in matrix.entries.items() if matrix else ():
        subject, _, key = path.removeprefix("components.").partition(".")
        if subject == name and key in ("version", "tag", "branch", "commit", "image"):
            remedy = "Edit that list, and run `imagebuild lock`."
            raise UsageError(f"the matrix chooses {path}", where=values.origin, remedy=remedy)
