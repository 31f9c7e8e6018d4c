"""Giving a stack's base and each of its sources a pin: the lock's, or else upstream's."""

from collections.abc import Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from imagebuild.errors import EngineError, Problem, RegistryError, SourceError
from imagebuild.events import Noted, Warned
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.oci.reference import Reference
from imagebuild.pin_types import Lock, PinKey, Pins
from imagebuild.pins import origins, stated
from imagebuild.pins.target import Target
from imagebuild.recipe.source import Lockable
from imagebuild.recipe.stack import Base, Component, Stack
from imagebuild.services import Services
from imagebuild.steps import apt
from imagebuild.text.units import short


@dataclass(frozen=True)
class PinResolver:
    """Resolves each name once in a run, so that recipes which share it agree."""

    services: Services
    locked: bool = False
    offline: bool = False
    needs_upstream: bool = False
    """Otherwise the engine's copy of a base stands in when its registry fails."""
    _resolved: dict[PinKey, str] = field(default_factory=dict)
    _is_local: dict[Reference, bool] = field(default_factory=dict)

    def complete(self, target: Target) -> Pins:
        """All of the stack's pins. Those that its lock lacked are recorded there."""
        stack, lock, local = target.stack, target.locks.read(), {}
        for name, base in stack.images.items():
            if not (base.image.digest or base.request in lock):
                image = self.services.engine.image(str(base.image))
                if image and self.is_local(base):
                    # An id means nothing on another machine, so it is never locked.
                    local[name] = image.id
                elif base.image.registry == LOCAL_REGISTRY:
                    self.base(base)
        unlockable = {stack.images[name].request for name in local}
        pinned = self._pinned(target, [each for each in stack.requests if each not in unlockable])
        base_pin = local.get("base", pinned.base)
        return replace(
            pinned,
            base=base_pin,
            packages=_kept_packages(target, lock, base_pin or ""),
            builder=local.get("builder", pinned.builder),
            folder=self.services.sources.pin(stack.dockerfile.folder) if stack.dockerfile else None,
        )

    def sources_only(self, target: Target) -> Pins:
        return self._pinned(target, [r for r in target.stack.requests if r.section != "images"])

    def lockable(self, stack: Stack, held: Container[PinKey] = ()) -> Iterator[tuple[str, PinKey]]:
        """What belongs in the stack's lock, each with the component that asks for it."""
        for name, base in stack.images.items():
            if not base.image.digest and (base.request in held or not self.is_local(base)):
                yield name, base.request
        for name, component in stack.components.items():
            if isinstance(source := component.source, Lockable) and not source.stated_pin:
                yield name, source.request

    def now(self, stack: Stack, name: str) -> str:
        """What upstream has for the base or for a component."""
        return (
            self.base(stack.images[name])
            if name in stack.images
            else self.source(stack.components[name])
        )

    def is_local(self, base: Base) -> bool:
        """Whether it is an image of the engine's that came from no registry."""
        if base.image not in self._is_local:
            self._is_local[base.image] = origins.is_local(
                base.image,
                self.services,
                offline=self.offline,
                needs_proof=self.locked or self.needs_upstream,
            )
        return self._is_local[base.image]

    def base(self, base: Base) -> str:
        if base.request not in self._resolved:
            self._resolved[base.request] = self._base_digest(base)
        return self._resolved[base.request]

    def source(self, component: Component) -> str:
        source = component.source
        assert source is not None
        with about(component):
            if not isinstance(source, Lockable):
                return self.services.sources.pin(source)
            if source.request not in self._resolved:
                self.services.emit(Noted(f"{component.name}: resolving {source}"))
                self._resolved[source.request] = self.services.sources.pin(source)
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
            found = pool.map(self.services.sources.glance, locked.values())
        for (name, source), now in zip(locked.items(), found, strict=True):
            if now and now != held.sources[name]:
                message = (
                    f"{name}: {source} has moved to {short(now)}; "
                    f"this build keeps to the locked {short(held.sources[name])}"
                )
                remedy = f"To follow it, run `imagebuild lock {stack.recipe} --update {name}`."
                self.services.emit(Warned(Problem(message, remedy=remedy)))

    def _pinned(self, target: Target, requests: Sequence[PinKey]) -> Pins:
        stack, lock = target.stack, target.locks.read()
        known = stated.known(stack, lock)
        missing = [request for request in dict.fromkeys(requests) if request not in lock]
        if missing and self.locked:
            remedy = f"Run `imagebuild lock {stack.recipe}`, and commit the lock."
            where = str(target.locks.path)
            raise SourceError.of(Problem(f"no pin for {r.subject}", where, remedy) for r in missing)

        # What is on this machine first: a missing bundle should not wait for the network.
        built = [each for each in stack.components.values() if each.source]
        built.sort(key=lambda each: each.is_remote)
        sources = {each.name: known.sources.get(each.name) or self.source(each) for each in built}
        for base in stack.images.values():
            if base.request in missing:
                self.base(base)
        found = {request: self._resolved[request] for request in missing}
        if not self.locked:
            target.locks.record(found)
        return replace(stated.known(stack, {**lock, **found}), sources=sources)

    def _base_digest(self, base: Base) -> str:
        missing = f"the base {base.image} is not in the engine"
        remedy = "Check its name, or build or load it into the engine."
        if base.image.registry == LOCAL_REGISTRY or self.offline:
            if pulled := self._pulled_digest(base):
                return pulled
            raise EngineError(missing, where=base.origin, remedy=remedy)
        try:
            digest = self.services.registry.digest(base.image)
        except RegistryError as error:
            if self.needs_upstream:
                raise
            if pulled := self._pulled_digest(base):
                self.services.emit(
                    Warned(Problem(f"{error}; taking the engine's copy of the base"))
                )
                return pulled
            remedy = f"{remedy} {error.problems[0].remedy or ''}".strip()
            raise RegistryError(
                f"{missing}, and {error}", where=base.origin, remedy=remedy
            ) from None
        if digest is None:
            raise RegistryError(f"{missing}, nor in its registry", where=base.origin, remedy=remedy)
        return digest

    def _pulled_digest(self, base: Base) -> str | None:
        return next(iter(origins.stated_digests(base.image, self.services)), None)


def _kept_packages(target: Target, lock: Lock, base: str) -> dict[str, str]:
    """Only the pins that a refreshed build has kept hold any."""
    request = apt.request(target.stack, base)
    if request not in lock and any(each.section == "packages" for each in lock):
        raise SourceError(
            "these pins are for other apt packages, or for another base",
            where=target.locks.path,
            remedy="Check out the recipe as it was when they were kept.",
        )
    return apt.from_pin(lock.get(request, ""))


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
