"""A change to a recipe's own file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    path: tuple[str, ...]
    value: str
    replaces: tuple[str, ...] = ()
    """Keys beside it that it takes the place of."""
