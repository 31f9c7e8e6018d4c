"""`lock` and `fetch`."""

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
    component: str | None
    subject: str
    status: Literal["ok", "missing", "moved", "stale"]
    locked: str | None
    upstream: str | None = None
    recipe: str | None = None
    """The recipe whose lock has it, which may be an ancestor."""


def lock(
    targets: Sequence[Target], resolver: PinResolver, update: Collection[str] | None
) -> list[Pin]:
    """Fills in what is missing. It moves only what `update` names, and all if that is empty."""
    held, found = targets[0].locks.read(), {}
    stale = _stale(targets[0])
    for target in targets:
        for name, request in resolver.lockable(target.stack):
            is_asked = request not in held or (update is not None and name in (update or [name]))
            now = resolver.now(target.stack, name) if is_asked else held[request]
            found[request] = _compared(name, request, held.get(request), now)
    targets[0].locks.record({request: pin.upstream or "" for request, pin in found.items()})
    return [*found.values(), *stale]


def check(targets: Sequence[Target], resolver: PinResolver) -> list[Pin]:
    held, found = targets[0].locks.read(), {}
    for stack in (target.stack for target in targets):
        for name, request in resolver.lockable(stack):
            now = resolver.now(stack, name) if request in held else None
            found[request] = _compared(name, request, held.get(request), now)
        for name, component in stack.components.items():
            if isinstance(source := component.source, Download | PrivateFile) and source.sha256:
                now = resolver.now(stack, name)
                found[source.request] = _compared(name, source.request, source.sha256, now)
    locks = targets[0].locks
    return [
        *(replace(pin, recipe=locks.holder(r)) for r, pin in found.items()),
        *_stale(targets[0]),
    ]


def fetch(
    target: Target, resolver: PinResolver, tasks: TaskLog, *, with_base: bool
) -> dict[str, str]:
    """The pin of all that this machine now has, by component."""
    stack = target.stack
    fetched: dict[str, str] = {}
    pins = resolver.complete(target) if with_base else resolver.sources_only(target)
    for name, component in stack.components.items():
        if isinstance(component.source, Lockable):
            tasks.services.emit(Noted(f"{name}: fetching {component.source}"))
            with about(component):
                tasks.services.sources.fetch(
                    component, fetched.setdefault(name, pins.sources[name])
                )
    for name, pin in (("base", pins.base), ("builder", pins.builder)):
        if pin and with_base:
            pulled(stack.images[name], fetched.setdefault(name, pin), tasks, offline=False)
    return fetched


def _compared(name: str, request: PinKey, locked: str | None, now: str | None) -> Pin:
    status: Literal["ok", "missing", "moved"] = (
        "missing" if not locked else "ok" if locked == now else "moved"
    )
    return Pin(name, request.subject, status, locked, now)


def _stale(target: Target) -> list[Pin]:
    held = target.locks.read()
    return [Pin(None, request.subject, "stale", held[request]) for request in target.locks.stale()]
