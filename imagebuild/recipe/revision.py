"""What an image was made from: a commit of the recipes, and what was changed on top of it."""

from dataclasses import dataclass

MODIFIED = "-modified"


@dataclass(frozen=True)
class Revision:
    commit: str | None
    is_modified: bool = False
    """Whether an uncommitted edit or an option makes the image another than the commit's."""
    overrides: tuple[str, ...] = ()
    """The options that make it another image than the one that the recipe and its lock describe."""

    @property
    def is_refreshed(self) -> bool:
        """Tell whether the image's pins may be in no lock."""
        return bool({"--refresh", "--pins"} & {*self.overrides})

    @property
    def short(self) -> str:
        """Return the name that a tag and `history` show. It is empty if there is no commit."""
        if self.commit is None:
            return ""
        return self.commit[:7] + (MODIFIED if self.is_modified else "")
