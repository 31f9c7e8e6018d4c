"""`gc`: remove what imagebuild made, least recently used first."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from imagebuild.commands import options, wiring
from imagebuild.errors import EngineError, Problem
from imagebuild.events import Emit, Warned
from imagebuild.host.interface import StoredItem
from imagebuild.oci.names import TEMPORARY_REPOSITORY
from imagebuild.services import Services

_RECENT = 3600
"""--max-size removes nothing that was used in this many seconds: a build may still need it."""
_LONGEST_STEP = 24 * 3600


def gc(
    emit: Emit, *, older_than: str | None, max_size: str | None, any_home: bool, dry_run: bool
) -> list[StoredItem]:
    """Remove unused images, build cache, sources and logs. Return what was removed, or would be."""
    if not (older_than or max_size):
        older_than = "30d"
    age = options.seconds(older_than) if older_than else None
    limit = options.size(max_size) if max_size else None
    services = wiring.services(emit)
    chosen = choose(services, age, limit, any_home=any_home)
    if dry_run:
        return chosen
    services.host.remove_idle_locks()
    return list(remove(chosen, services))


def choose(
    services: Services, older_than: float | None, max_size: int | None, *, any_home: bool
) -> list[StoredItem]:
    """Return the items that are too old, and as many more as the size limit needs."""
    used = services.host.used()
    now = time.time()
    images = []
    for image in services.engine.kept():
        tag = image.name.rpartition(":")[2]
        if tag in used or any_home or _is_left_over(image, now):
            images.append(replace(image, used=max(image.used, used.get(tag, 0))))
    # Only a size limit needs to know of builds that are too young to go.
    youngest = now - (older_than or 0) if max_size is None else now
    builds = services.engine.kept_by_buildkit(services.host.buildkit_notes, youngest)
    everything = sorted([*images, *builds, *services.host.kept()], key=lambda each: each.used)
    excess = sum(each.size for each in everything) - max_size if max_size is not None else 0
    chosen = []
    for each in everything:
        age = now - each.used
        # A reminder frees no space, and may hold the hours of an interrupted bisection.
        makes_room = excess > 0 and age >= _RECENT and each.kind != "reminder"
        if makes_room or (older_than is not None and age >= older_than):
            chosen.append(each)
            excess -= each.size
    return chosen


def _is_left_over(image: StoredItem, now: float) -> bool:
    """Tell whether the image is a temporary one that a killed run has left behind."""
    return image.name.startswith(f"{TEMPORARY_REPOSITORY}:") and now - image.used > _LONGEST_STEP


def remove(chosen: Sequence[StoredItem], services: Services) -> Iterator[StoredItem]:
    """Remove the items, and yield each that is gone. An image that is in use stays."""
    for each in (each for each in chosen if each.kind != "buildkit"):
        try:
            if each.kind == "image":
                services.engine.collect(each)
            else:
                services.host.remove(each)
        except EngineError as error:
            services.emit(Warned(Problem(str(error))))
        else:
            yield each
    builds = [each for each in chosen if each.kind == "buildkit"]
    yield from services.engine.collect_from_buildkit(builds)
