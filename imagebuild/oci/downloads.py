"""How much a node must download, if it has one image and wants another."""

from collections.abc import Sequence
from itertools import dropwhile, zip_longest

SizedLayers = Sequence[tuple[str, int]]
"""The digest and the size of each compressed layer of a published image, the lowest first."""


def pull_bytes(has: SizedLayers, wants: SizedLayers) -> int:
    """Return the size of the first layer that differs, and of all that lie on it.

    An engine keeps a layer only together with those below it.
    """
    changed = dropwhile(lambda pair: pair[0] == pair[1], zip_longest(wants, has))
    return sum(dict(layer for layer, _ in changed if layer).values())
