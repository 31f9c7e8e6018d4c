"""What an image was made from: a commit of the recipes, and what was changed on top of it."""

from dataclasses import dataclass
from typing import Protocol

from imagebuild.recipe.stack import Stack

MODIFIED = "-modified"


@dataclass(frozen=True)
class Revision:
    commit: str | None
    is_modified: bool = False
    """Whether an uncommitted edit or an option makes the image another than the commit's."""
    overrides: tuple[str, ...] = ()
    """The options that make it another image than the one that the recipe and its lock describe."""

    @property
    def short(self) -> str:
        """Return the name that a tag and `history` show. It is empty if there is no commit."""
        if self.commit is None:
            return ""
        return self.commit[:7] + (MODIFIED if self.is_modified else "")


class Checkout(Protocol):
    """One stack's files on this machine, together with the options of the present run."""

    @property
    def options(self) -> tuple[str, ...]:
        """The options that may change the image, as they go on the record."""

    @property
    def revision(self) -> Revision:
        """The state of the files, with all the options, whether or not they change the image."""

    @property
    def as_written(self) -> Stack | None:
        """The stack without the options, or None if there is none without them."""

    def revision_of(self, key: str) -> Revision | None:
        """Return how the checkout gives the image with this key, or None if it gives another."""
