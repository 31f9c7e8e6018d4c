"""What is pinned already, by the recipe itself or by its lock."""

from imagebuild.model.lock import Lock, Pins
from imagebuild.model.source import Lockable
from imagebuild.model.stack import Stack


def known(stack: Stack, lock: Lock) -> Pins:
    sources = {
        name: pin
        for name, component in stack.components.items()
        if isinstance(source := component.source, Lockable)
        and (pin := source.stated_pin or lock.get(source.request))
    }
    return Pins(stack.base.image.digest or lock.get(stack.base.request), sources)


def short(pin: str) -> str:
    return pin.removeprefix("sha256:")[:12]
