"""What `bump` may ask of a recipe with unsaved changes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from imagebuild.pins.target import Target
from imagebuild.update.edit import Edit


class Workspace(Protocol):
    """A recipe with changes that are not saved yet. Its methods raise RecipeError."""

    def targets(self) -> Sequence[Target]: ...

    def descendants(self) -> Sequence[Target]:
        """Of the recipes that extend it, parents first."""

    def edited(self, edits: Sequence[Edit]) -> "Workspace": ...

    def save(self, root: Path, *, render_new: bool, dry_run: bool = False) -> Sequence[Path]:
        """Writes recipes and locks, and renders under `root`: all or nothing."""
