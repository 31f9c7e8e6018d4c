"""Finding the template that starts a check across nodes."""

from pathlib import Path

from imagebuild import resources
from imagebuild.errors import UsageError, suggestion
from imagebuild.recipe.catalog_types import Script
from imagebuild.recipe.loading.files import Disk, read_text

SHIPPED = resources.DATA / "launchers"


def find(typed: str) -> Script:
    """Load a shipped launcher by its name, or the user's own by its path."""
    shipped = {path.name.partition(".")[0]: path for path in SHIPPED.iterdir()}
    path = shipped.get(typed, Path(typed))
    if not path.is_file():
        remedy = f"{suggestion(typed, shipped)} Or give the path of a template."
        raise UsageError(f"there is no launcher '{typed}'", remedy=remedy)
    return Script(path, read_text(Disk(), path).text)
