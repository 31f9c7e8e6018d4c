"""`gc`: removing what imagebuild made, the longest unused first."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from imagebuild.errors import EngineError, Problem
from imagebuild.model.event import Warned
from imagebuild.ports import Kept, Ports

_RECENT = 3600
"""For size alone, nothing younger is removed: a build may be using it."""


def choose(
    ports: Ports, older_than: float | None, max_size: int | None, *, any_home: bool
) -> list[Kept]:
    used, now = ports.host.used(), time.time()
    images = [
        replace(image, used=max(image.used, used.get(tag, 0)))
        for image in ports.engine.kept()
        if (tag := image.name.rpartition(":")[2]) in used or any_home
    ]
    everything = sorted([*images, *ports.host.kept()], key=lambda each: each.used)
    excess = sum(each.size for each in everything) - max_size if max_size is not None else 0
    chosen = []
    for each in everything:
        age = now - each.used
        if (older_than is not None and age >= older_than) or (excess > 0 and age >= _RECENT):
            chosen.append(each)
            excess -= each.size
    return chosen


def remove(chosen: Sequence[Kept], ports: Ports) -> Iterator[Kept]:
    """Gives what is gone. An image that anyone else's container uses stays."""
    for each in chosen:
        try:
            if each.kind == "image":
                ports.engine.collect(each)
            else:
                ports.host.remove(each)
        except EngineError as error:
            ports.emit(Warned(Problem(str(error))))
        else:
            yield each
