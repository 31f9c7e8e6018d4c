"""Giving a stack's base and each of its sources a pin: the lock's, or else upstream's."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from imagebuild.core import pins
from imagebuild.errors import EngineError, Problem, RegistryError, SourceError
from imagebuild.model.event import Noted, Warned
from imagebuild.model.lock import Pins, Request
from imagebuild.model.reference import Reference
from imagebuild.model.source import Lockable
from imagebuild.model.stack import Base, Component, Stack
from imagebuild.model.step import LOCAL_REGISTRY
from imagebuild.ports import Locks, Ports


@dataclass(frozen=True)
class Target:
    stack: Stack
    locks: Locks


@dataclass(frozen=True)
class Pinner:
    """Resolves each name once in a run, so that recipes which share it agree."""

    ports: Ports
    locked: bool = False
    offline: bool = False
    _resolved: dict[Request, str] = field(default_factory=dict)

    def complete(self, target: Target) -> Pins:
        """All of the stack's pins. Those that its lock lacked are recorded there."""
        stack, lock = target.stack, target.locks.read()
        known = pins.known(stack, lock)
        local_base = None if known.base else self.local_base(stack.base)
        missing = [
            request
            for request in dict.fromkeys(stack.requests)
            if request not in lock and not (local_base and request == stack.base.request)
        ]
        if missing and self.locked:
            remedy = (
                f"Run `imagebuild lock {stack.recipe}` and commit the lock, or leave out --locked."
            )
            where = str(target.locks.path)
            raise SourceError.of(Problem(f"no pin for {r.subject}", where, remedy) for r in missing)

        base = known.base or local_base or self.base(stack.base)
        sources = {
            name: known.sources.get(name) or self.source(component)
            for name, component in stack.components.items()
            if component.source
        }
        if not self.locked:
            target.locks.record({request: self._resolved[request] for request in missing})
        return Pins(base, sources)

    def local_base(self, base: Base) -> str | None:
        """The id of a base that no registry has. It means nothing elsewhere, so is never locked."""
        image = self.ports.engine.image(str(base.image))
        if image and (base.image.registry == LOCAL_REGISTRY or not self._pulled_digest(base)):
            return image.id
        return None

    def base(self, base: Base) -> str:
        if base.request not in self._resolved:
            self._resolved[base.request] = self._base_digest(base)
        return self._resolved[base.request]

    def source(self, component: Component) -> str:
        source = component.source
        assert source is not None
        with about(component):
            if not isinstance(source, Lockable):
                return self.ports.sources.pin(source)
            if source.request not in self._resolved:
                self.ports.emit(Noted(f"{component.name}: resolving {source}"))
                self._resolved[source.request] = self.ports.sources.pin(source)
            return self._resolved[source.request]

    def warn_of_moves(self, stack: Stack, held: Pins) -> None:
        """Says where the lock keeps a build from what a tag, a branch or a file is now."""
        locked = {
            name: source
            for name, component in stack.components.items()
            if isinstance(source := component.source, Lockable)
            and not source.stated_pin
            and source.request not in self._resolved
        }
        with ThreadPoolExecutor(8) as pool:
            found = pool.map(self.ports.sources.glance, locked.values())
        for (name, source), now in zip(locked.items(), found, strict=True):
            if now and now != held.sources[name]:
                message = (
                    f"{name}: {source} has moved to {pins.short(now)}; "
                    f"this build keeps to the locked {pins.short(held.sources[name])}"
                )
                remedy = f"To follow it, run `imagebuild lock {stack.recipe} --update {name}`."
                self.ports.emit(Warned(Problem(message, remedy=remedy)))

    def _base_digest(self, base: Base) -> str:
        missing = f"the base {base.image} is not in the engine"
        remedy = "Check its name, or build or load it into the engine."
        if base.image.registry == LOCAL_REGISTRY or self.offline:
            if pulled := self._pulled_digest(base):
                return pulled
            raise EngineError(missing, where=base.origin, remedy=remedy)
        try:
            digest = self.ports.registry.digest(base.image)
        except RegistryError as error:
            if pulled := self._pulled_digest(base):
                self.ports.emit(Warned(Problem(f"{error}; taking the engine's copy of the base")))
                return pulled
            remedy = f"{remedy} {error.problems[0].remedy or ''}".strip()
            raise RegistryError(
                f"{missing}, and {error}", where=base.origin, remedy=remedy
            ) from None
        if digest is None:
            raise RegistryError(f"{missing}, nor in its registry", where=base.origin, remedy=remedy)
        return digest

    def _pulled_digest(self, base: Base) -> str | None:
        image = self.ports.engine.image(str(base.image))
        pulled = map(Reference.parse, image.digests if image else ())
        return next(
            (each.digest for each in pulled if each.repository == base.image.repository), None
        )


@contextmanager
def about(component: Component) -> Iterator[None]:
    """Makes an error about a source name its component, and the place in the recipe."""
    try:
        yield
    except SourceError as error:
        raise SourceError.of(
            replace(
                p, message=f"{component.name}: {p.message}", where=p.where or str(component.origin)
            )
            for p in error.problems
        ) from None
