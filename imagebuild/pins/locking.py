"""Updating a lock, checking it against upstream, and fetching what it pins."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from imagebuild.events import Noted
from imagebuild.pin_types import PinKey
from imagebuild.pins.pulling import pulled
from imagebuild.pins.resolver import PinResolver, about
from imagebuild.pins.target import Target
from imagebuild.recipe.source import Download, Lockable, PrivateFile
from imagebuild.tasks import TaskLog


@dataclass(frozen=True)
class Pin:
    """One entry of a lock, compared with upstream."""

    component: str | None
    subject: str
    status: Literal["ok", "missing", "moved", "stale"]
    locked: str | None
    upstream: str | None = None
    recipe: str | None = None
    """The recipe whose lock holds the pin. It may be one that this recipe extends."""


def lock(
    targets: Sequence[Target], resolver: PinResolver, update: Collection[str] | None
) -> list[Pin]:
    """Add the missing pins to the lock of `targets`, which are the variants of one recipe.

    An existing pin is resolved again only if `update` names its component, or is empty.
    """
    locks = targets[0].locks
    locked = locks.read()
    stale = _stale(targets[0])
    found = {}
    for target in targets:
        for name, key in resolver.lockable(target.stack):
            should_update = update is not None and (not update or name in update)
            if should_update or key not in locked:
                upstream = resolver.now(target.stack, name)
            else:
                upstream = locked[key]
            found[key] = _compared(name, key, locked.get(key), upstream)
    locks.record({key: pin.upstream or "" for key, pin in found.items()})
    return [*found.values(), *stale]


def check(targets: Sequence[Target], resolver: PinResolver) -> list[Pin]:
    """Compare the lock, and each sha256 that the recipe states, with upstream. Write nothing."""
    locks = targets[0].locks
    locked = locks.read()
    found = {}
    for target in targets:
        stack = target.stack
        for name, key in resolver.lockable(stack):
            upstream = resolver.now(stack, name) if key in locked else None
            found[key] = _compared(name, key, locked.get(key), upstream)
        for name, component in stack.components.items():
            source = component.source
            if isinstance(source, Download | PrivateFile) and source.sha256:
                upstream = resolver.now(stack, name)
                found[source.request] = _compared(name, source.request, source.sha256, upstream)
    pins = [replace(pin, recipe=locks.holder(key)) for key, pin in found.items()]
    return pins + _stale(targets[0])


def fetch(
    target: Target, resolver: PinResolver, tasks: TaskLog, *, with_base: bool
) -> dict[str, str]:
    """Fetch the stack's sources, and its images if `with_base`. Return their pins by name."""
    stack = target.stack
    fetched: dict[str, str] = {}
    pins = resolver.complete(target) if with_base else resolver.sources_only(target)
    for name, component in stack.components.items():
        if isinstance(component.source, Lockable):
            tasks.services.emit(Noted(f"{name}: fetching {component.source}"))
            with about(component):
                tasks.services.sources.fetch(component, pins.sources[name])
            fetched[name] = pins.sources[name]
    for name, pin in (("base", pins.base), ("builder", pins.builder)):
        if pin and with_base:
            pulled(stack.images[name], pin, tasks, offline=False)
            fetched[name] = pin
    return fetched


def _compared(name: str, key: PinKey, locked: str | None, upstream: str | None) -> Pin:
    if not locked:
        return Pin(name, key.subject, "missing", locked, upstream)
    return Pin(name, key.subject, "ok" if locked == upstream else "moved", locked, upstream)


def _stale(target: Target) -> list[Pin]:
    locked = target.locks.read()
    return [Pin(None, key.subject, "stale", locked[key]) for key in target.locks.stale()]
