"""Finding newer versions of a recipe's components (`outdated`), and moving to them (`bump`)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from imagebuild.errors import ImagebuildError, Problem, RecipeError, UsageError
from imagebuild.events import Noted, Warned
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.pin_types import Pins
from imagebuild.pins import stated
from imagebuild.pins.naming import about
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe.stack import Component, Stack
from imagebuild.results.recipes import Diff
from imagebuild.results.versions import NewerVersion, OutdatedComponent, UpstreamMove
from imagebuild.services import Services
from imagebuild.sources.git_ref import REF_KINDS, Refs
from imagebuild.sources.kinds.git import GitSource
from imagebuild.update import differences, upstream
from imagebuild.update.differences import Side
from imagebuild.update.edit import Edit
from imagebuild.update.upstream import BASE
from imagebuild.update.workspace import Workspace

_MAX_COMBINATIONS = 500


@dataclass(frozen=True)
class Bumped:
    """The unsaved result of a bump, and how it changes the recipe and those that extend it."""

    workspace: Workspace
    own: Sequence[Diff]
    followers: Sequence[Diff]
    unaffected: Sequence[str]
    """The recipes that extend it but do not change, because they name their own version."""


def bump(workspace: Workspace, wanted: Mapping[str, str | None], resolver: PinResolver) -> Bumped:
    """Edit the recipe to the `wanted` versions and pin them, without saving anything.

    A version of None stands for the latest that the version rules allow.
    """
    services = resolver.services
    stack = workspace.targets()[0].stack
    for name in wanted:
        upstream.require_subject(stack, name)
        _require_not_in_matrix(stack, name)
    edits = _edits_to_latest(
        workspace, [name for name, typed in wanted.items() if typed is None], services
    )
    edits += [
        _edit_for_typed(stack, name, typed, services) for name, typed in wanted.items() if typed
    ]
    edits = [edit for edit in edits if stack.document.text_at(*edit.path) != edit.value]
    if not edits:
        return Bumped(workspace, (), (), ())

    after = workspace.edited(edits)
    after = after.edited(list(_new_checksums(stack, after.targets()[0].stack, resolver)))
    before = {each.stack.name: each for each in (*workspace.targets(), *workspace.descendants())}
    own = [
        _pin_and_compare(before[target.stack.name], target, resolver) for target in after.targets()
    ]
    children = [
        _pin_and_compare(before[target.stack.name], target, resolver)
        for target in after.descendants()
        if target.stack.name in before
    ]
    for warning in _follow_up_warnings(stack, edits):
        services.emit(Warned(warning))
    followers = [child for child in children if child.changes]
    unaffected = [child.b for child in children if not child.changes]
    return Bumped(after, own, followers, unaffected)


def outdated(workspace: Workspace, stack: Stack, services: Services) -> Iterator[OutdatedComponent]:
    """Yield the newer versions of the base and of each component. One failure stops no other."""
    pins = stated.known(stack, workspace.targets()[0].locks.read())
    for name in (BASE, *stack.components):
        try:
            found = _check_for_newer(workspace, stack, name, services)
            yield replace(found, moved=_move_of(stack, name, pins, services))
        except ImagebuildError as error:
            yield OutdatedComponent(
                name, upstream.current(stack, name), note=str(error), error=error.failure
            )


def _follow_up_warnings(stack: Stack, edits: Sequence[Edit]) -> Iterator[Problem]:
    """Yield a warning for each line that the user may still have to edit by hand."""
    for edit in edits:
        if edit.path[0] == BASE and stack.base.rocm:
            where = str(stack.document.origin_of("base", "rocm"))
            remedy = "If the new base has another ROCm, edit that line: a build compares the two."
            yield Problem(f"base.rocm is still {stack.base.rocm}", where, remedy)
        elif edit.path[-1] == "commit" and upstream.has_version(stack.components[edit.path[1]]):
            remedy = "Add `version` beside it, so that flags and rules know which release it is."
            yield Problem(f"{edit.path[1]} is now a commit of no stated version", remedy=remedy)


def _pin_and_compare(before: Target, after: Target, resolver: PinResolver) -> Diff:
    """Pin the new sources and images, try the patches on them, and return what changed."""
    old, new = before.stack, after.stack
    old_lock = before.locks.read()
    # Keep the pins that are still needed: a child may use one that its parent has just dropped.
    lock = {request: old_lock[request] for request in new.requests if request in old_lock}
    for name, request in resolver.lockable(new):
        if request not in old.requests and request not in after.locks.read():
            lock[request] = resolver.now(new, name)
    was_locked = any(group.request in old_lock for group in old.pip_groups.values())
    for group in new.pip_groups.values():
        so_far = {**old_lock, **after.locks.read(), **lock}
        if was_locked and group.request not in so_far:
            lock[group.request] = resolver.pip.now(new, group, so_far)
    after.locks.record(lock)
    pins = stated.known(new, after.locks.read())
    for name, component in new.components.items():
        if name in pins.sources and component.source != old.components[name].source:
            _try_source(component, pins.sources[name], resolver.services)
    return differences.between(
        Side(old.name, old, stated.known(old, old_lock)), Side(new.name, new, pins)
    )


def _try_source(component: Component, pin: str, services: Services) -> None:
    """Fetch and unpack a source, to prove that its patches apply and that its commit exists.

    Skip a source without patches, unless it is a full commit id: pinning never looks that up.
    """
    source = component.source
    if component.patches or (isinstance(source, GitSource) and source.stated_pin):
        services.emit(Noted(f"{component.name}: trying {source}"))
        with about(component):
            services.sources.fetch(component, pin)
            with services.sources.unpacked(component, pin):
                pass


def _new_checksums(old: Stack, new: Stack, resolver: PinResolver) -> Iterator[Edit]:
    """Yield an edit that updates the recipe's `sha256` of each component with a new source."""
    for name, component in new.components.items():
        if component.spec.sha256 and component.source != old.components[name].source:
            yield Edit(("components", name, "sha256"), resolver.source(component))


def _edit_for_typed(stack: Stack, name: str, typed: str, services: Services) -> Edit:
    """Return the edit for a version, tag, branch or commit that the user gave."""
    if name == BASE:
        return upstream.edit_base(stack, typed)
    component = stack.components[name]
    names_ref = isinstance(component.source, GitSource) and not upstream.is_by_version(component)
    refs = _upstream_refs(component, services) if names_ref else Refs()
    return upstream.edit_component(component, typed, refs)


def _edits_to_latest(workspace: Workspace, names: Sequence[str], services: Services) -> list[Edit]:
    """Return the edits to the newest releases that the rules allow together.

    Where the rules force a choice, an earlier name in `names` gets the newer release.
    """
    stack = workspace.targets()[0].stack
    choices: list[list[Edit | None]] = []
    for name in names:
        newer = _newer_releases(stack, name, services)
        if isinstance(newer, str):
            message = f"cannot find the latest version of {name}: {newer}"
            raise UsageError(message, remedy="Name the version.")
        newest_first = [_edit_for_listed(stack, name, version) for version in reversed(newer)]
        choices.append([*newest_first, None])  # None keeps the current version.
    for attempt, combination in enumerate(islice(product(*choices), _MAX_COMBINATIONS)):
        edits = [edit for edit in combination if edit]
        reason = _why_forbidden(workspace, edits) if edits else None
        if not reason:
            return edits
        if attempt == 0:
            newest = ", ".join(edit.value for edit in edits)
            services.emit(Warned(Problem(f"passing over {newest}: {reason}")))
    message = f"the version rules forbid the {_MAX_COMBINATIONS} newest combinations of versions"
    raise UsageError(message, remedy="Name the versions.")


def _check_for_newer(
    workspace: Workspace, stack: Stack, name: str, services: Services
) -> OutdatedComponent:
    current = upstream.current(stack, name)
    newer = _newer_releases(stack, name, services)
    if isinstance(newer, str):
        return OutdatedComponent(name, current, note=newer)
    judged = (
        NewerVersion(version, _why_forbidden(workspace, [_edit_for_listed(stack, name, version)]))
        for version in newer
    )
    return OutdatedComponent(name, current, list(judged))


def _move_of(stack: Stack, name: str, pins: Pins, services: Services) -> UpstreamMove | None:
    """Return the change, if the name that was pinned now stands for something else."""
    locked = pins.base if name == BASE else pins.sources.get(name)
    if locked is None:
        return None
    if name == BASE:
        image = stack.base.image
        if image.tag is None or image.registry == LOCAL_REGISTRY:
            return None
        what, now = "tag", services.registry.digest(image.tagged(image.tag))
    else:
        source = stack.components[name].source
        assert source is not None
        what = source.noun
        with about(stack.components[name]):
            # A branch has no releases to list, so it is an error if its head cannot be found.
            sources = services.sources
            ask = sources.pin if source.is_meant_to_move else sources.pin_if_quick
            now = ask(source)
    return UpstreamMove(what, locked, now) if now and now != locked else None


def _edit_for_listed(stack: Stack, name: str, version: str) -> Edit:
    """Return the edit for a version that upstream is known to have."""
    if name == BASE:
        return upstream.edit_base(stack, version)
    return upstream.edit_component(stack.components[name], version, Refs(tags=[version]))


def _why_forbidden(workspace: Workspace, edits: Sequence[Edit]) -> str | None:
    """Return the first error that the recipe would have after `edits`, or None."""
    try:
        workspace.edited(edits).targets()
    except RecipeError as error:
        return error.problems[0].message
    return None


def _newer_releases(stack: Stack, name: str, services: Services) -> list[str] | str:
    """Return the newer releases, oldest first, or a sentence on why they cannot be listed."""
    if name == BASE:
        if PinResolver(services).is_local(stack.base):
            return "it is in no registry"
        return upstream.newer_base_tags(stack, services.registry.tags(stack.base.image))
    component = stack.components[name]
    spec = component.spec
    source = component.source
    if component.from_base:
        return "it comes with the base"
    if not upstream.has_version(component):
        return "it has no version to compare"
    listed = source.listed(services.sources) if source else None
    if isinstance(listed, str):
        return listed
    if listed is not None:
        return upstream.newer_named(component, upstream.template_of(component), listed)
    if source and spec.git:
        return upstream.newer_tags(component, _upstream_refs(component, services).tags)
    return "it names no git repository to list tags from"


def _upstream_refs(component: Component, services: Services) -> Refs:
    source = component.source
    repository = (
        source if isinstance(source, GitSource) else GitSource(component.spec.git or "", "tag", "")
    )
    with about(component):
        return repository.refs(services.sources)


def _require_not_in_matrix(stack: Stack, name: str) -> None:
    """Raise UsageError if the matrix sets the version of `name`, since an edit would be lost."""
    for path, values in stack.document.entries_at("matrix").items():
        subject, _, key = path.removeprefix("components.").partition(".")
        if subject == name and key in ("version", *REF_KINDS, "image"):
            remedy = "Edit that list, and run `imagebuild lock`."
            message = f"cannot bump {name}: the matrix sets {path}"
            raise UsageError(message, where=values.origin, remedy=remedy)
