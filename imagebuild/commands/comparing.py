"""`diff`."""

from dataclasses import dataclass
from pathlib import Path

from imagebuild.commands import loading, sides
from imagebuild.errors import ImagebuildError, UsageError
from imagebuild.events import Emit
from imagebuild.update.differences import Difference, between


@dataclass(frozen=True)
class Differences:
    found: list[Difference]
    error: ImagebuildError | None = None


def diff(
    emit: Emit,
    a: str | None,
    b: str | None,
    *,
    changed_since: str | None = None,
    folder: Path,
    via_api: bool = False,
) -> Differences:
    """Compare A with B, or every recipe with what it was at `changed_since`."""
    project = loading.open_project(emit, folder)
    if a and b and changed_since is None:
        both = sides.find(emit, project, a), sides.find(emit, project, b)
        pairs = list(sides.paired(*both))
        if via_api and len(pairs) > 1:
            for variants in both:
                loading.require_one_variant([side.stack for side in variants if side.stack])
        return Differences([between(*pair) for pair in pairs])
    if changed_since is not None and not a:
        from imagebuild.commands import affected  # Slow to import.

        loaded = loading.load_recipes(emit, project, None, every=True)
        return Differences(list(affected.since(project, loaded, changed_since)), loaded.error)
    raise UsageError("give A and B, or --changed-since", remedy="See `imagebuild diff --help`.")
