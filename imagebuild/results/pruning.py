"""The result of `prune`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Pruning:
    """What was deleted or, in a dry run, would be."""

    dry_run: bool
    deleted: list[str] = field(default_factory=list)
    """The digests of the images, oldest first."""
    kept: dict[str, str] = field(default_factory=dict)
    """Why each image that is old enough to go has stayed, by its digest."""
    expired: list[str] = field(default_factory=list)
    """The tags in the shared cache."""
