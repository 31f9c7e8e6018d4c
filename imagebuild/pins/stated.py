"""What is pinned already, by the recipe itself or by its lock."""

from imagebuild.pin_types import Lock, Pins
from imagebuild.recipe.source import Lockable
from imagebuild.recipe.stack import Stack


def known(stack: Stack, lock: Lock) -> Pins:
    sources = {
        name: pin
        for name, component in stack.components.items()
        if isinstance(source := component.source, Lockable)
        and (pin := source.stated_pin or lock.get(source.request))
    }
    images = {
        name: each.image.digest or lock.get(each.request) for name, each in stack.images.items()
    }
    return Pins(images["base"], sources, images.get("builder"))
