"""The interface through which `bump` edits and saves a recipe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from imagebuild.pins.target import Target
from imagebuild.update.edit import Edit


class Workspace(Protocol):
    """A recipe with changes that are not saved yet. Its methods raise RecipeError."""

    def targets(self) -> Sequence[Target]:
        """Return the recipe's stacks, each with its lock."""

    def descendants(self) -> Sequence[Target]:
        """Return the targets of the recipes that extend this one, parents first."""

    def edited(self, edits: Sequence[Edit]) -> "Workspace":
        """Return a new workspace with `edits` applied."""

    def save(self, root: Path, *, render_new: bool, dry_run: bool = False) -> Sequence[Path]:
        """Write the recipes and locks, and render under `root`. On an error, write nothing."""
