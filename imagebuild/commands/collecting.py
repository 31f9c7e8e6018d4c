"""`gc`: removing what imagebuild made, the longest unused first."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from imagebuild.errors import EngineError, Problem
from imagebuild.events import Warned
from imagebuild.host.interface import StoredItem
from imagebuild.services import Services

_RECENT = 3600
"""For size alone, nothing younger is removed: a build may be using it."""


def choose(
    services: Services, older_than: float | None, max_size: int | None, *, any_home: bool
) -> list[StoredItem]:
    used, now = services.host.used(), time.time()
    images = [
        replace(image, used=max(image.used, used.get(tag, 0)))
        for image in services.engine.kept()
        if (tag := image.name.rpartition(":")[2]) in used or any_home
    ]
    everything = sorted([*images, *services.host.kept()], key=lambda each: each.used)
    excess = sum(each.size for each in everything) - max_size if max_size is not None else 0
    chosen = []
    for each in everything:
        age = now - each.used
        if (older_than is not None and age >= older_than) or (excess > 0 and age >= _RECENT):
            chosen.append(each)
            excess -= each.size
    return chosen


def remove(chosen: Sequence[StoredItem], services: Services) -> Iterator[StoredItem]:
    """Gives what is gone. An image that anyone else's container uses stays."""
    for each in chosen:
        try:
            if each.kind == "image":
                services.engine.collect(each)
            else:
                services.host.remove(each)
        except EngineError as error:
            services.emit(Warned(Problem(str(error))))
        else:
            yield each
