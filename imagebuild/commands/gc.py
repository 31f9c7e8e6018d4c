"""`imagebuild gc`."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from imagebuild.commands import requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Option, Request
from imagebuild.developing import tree
from imagebuild.errors import EngineError, Problem
from imagebuild.events import Warned
from imagebuild.oci.names import TEMPORARY_REPOSITORY
from imagebuild.pipeline import wiring
from imagebuild.results.machine import Cleanup, StoredItem
from imagebuild.services import Services
from imagebuild.text.table import table
from imagebuild.text.units import size_text

_RECENT = 3600
"""--max-size removes nothing that was used in this many seconds: a build may still need it."""
_LONGEST_STEP = 24 * 3600


@dataclass(frozen=True)
class GcRequest(Request):
    """By default, it removes what has not been used for 30 days.

    Examples:
      imagebuild gc --older-than 14d --dry-run
      imagebuild gc --max-size 50G
    """

    _: KW_ONLY
    older_than: Annotated[
        str | None, Option("Remove what has not been used for this long: 12h, 30d.", "AGE")
    ] = None
    max_size: Annotated[
        str | None, Option("Remove the least recently used until the rest fits: 50G.", "SIZE")
    ] = None
    any_home: Annotated[
        bool, Option("Also remove the images of other users and other IMAGEBUILD_HOME folders.")
    ] = False
    dry_run: requests.DryRun = False


def run(request: GcRequest, caller: Caller) -> Answer[Cleanup]:
    older_than = request.older_than or (None if request.max_size else "30d")
    age = values.seconds(older_than) if older_than else None
    limit = values.size(request.max_size) if request.max_size else None
    services = wiring.services(caller.emit)
    items = choose(services, age, limit, any_home=request.any_home)
    if not request.dry_run:
        services.host.remove_idle_locks()
        items = list(remove(items, services))
    total = sum(each.size for each in items)
    text = table((each.kind, size_text(each.size), each.name) for each in items)
    done = "would remove" if request.dry_run else "removed"
    text.append(f"{done} {len(items)} items, {size_text(total)} in all")
    return Answer(Cleanup(items, total, request.dry_run), text)


def choose(
    services: Services, older_than: float | None, max_size: int | None, *, any_home: bool
) -> list[StoredItem]:
    """Return the items that are too old, and as many more as the size limit needs."""
    used = services.host.used()
    now = time.time()
    images = []
    for image in (*tree.kept(services), *services.engine.kept()):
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
        # A state file frees no space, and may hold the hours of an interrupted bisection.
        makes_room = excess > 0 and age >= _RECENT and each.kind != "state"
        if makes_room or (older_than is not None and age >= older_than):
            chosen.append(each)
            excess -= each.size
    return chosen


def _is_left_over(image: StoredItem, now: float) -> bool:
    """Tell whether the image is a temporary one that a killed run has left behind."""
    return image.name.startswith(f"{TEMPORARY_REPOSITORY}:") and now - image.used > _LONGEST_STEP


def remove(chosen: Sequence[StoredItem], services: Services) -> Iterator[StoredItem]:
    """Remove the items, and yield each that is gone. An image or a tree that is in use stays."""
    for each in (each for each in chosen if each.kind != "buildkit"):
        try:
            if each.kind == "image":
                services.engine.collect(each)
            elif each.kind == "tree":
                services.engine.kept_container(each.name).remove()
            else:
                services.host.remove(each)
        except EngineError as error:
            services.emit(Warned(Problem(str(error))))
        else:
            yield each
    builds = [each for each in chosen if each.kind == "buildkit"]
    yield from services.engine.collect_from_buildkit(builds)


gc = Command(GcRequest, run)
