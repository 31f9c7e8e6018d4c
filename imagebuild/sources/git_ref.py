"""The names by which git finds a commit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from imagebuild.text.secrets import without_secrets

RefKind = Literal["tag", "branch", "commit"]
REF_KINDS: tuple[RefKind, ...] = get_args(RefKind)
DEFAULT_BRANCH = "HEAD"
"""As a `branch`, it stands for the one that `git clone` checks out."""


@dataclass(frozen=True)
class GitRef:
    """A tag, branch or commit of a git repository."""

    url: str
    kind: RefKind
    ref: str
    local: Path | None = None
    """The repository's folder, if `url` is a local path."""

    def __str__(self) -> str:
        return f"{self.kind} {self.ref} of {without_secrets(self.url)}"

    @property
    def full_name(self) -> str:
        """Return the ref as git's commands take it, such as refs/tags/v1.0."""
        if self.kind == "commit" or (self.kind, self.ref) == ("branch", DEFAULT_BRANCH):
            return self.ref
        return f"refs/{'tags' if self.kind == 'tag' else 'heads'}/{self.ref}"

    @property
    def stated_pin(self) -> str | None:
        """Return the commit, if it is given in full."""
        return self.ref if self.kind == "commit" and len(self.ref) == 40 else None


@dataclass(frozen=True)
class Refs:
    """The tags and branches of a git repository."""

    tags: Sequence[str] = ()
    branches: Sequence[str] = ()
