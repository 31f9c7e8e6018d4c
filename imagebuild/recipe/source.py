"""Where a component's source comes from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imagebuild.host.local_path import LocalPath
from imagebuild.pin_types import PinKey
from imagebuild.text.secrets import without_credentials, without_secrets

RefKind = Literal["tag", "branch", "commit"]
DEFAULT_BRANCH = "HEAD"
"""As a `branch`, it stands for the one that `git clone` checks out."""


@dataclass(frozen=True)
class Download:
    """An archive at a URL."""

    url: str
    mirrors: tuple[str, ...] = ()
    sha256: str | None = None

    def __str__(self) -> str:
        return without_secrets(self.url)

    @property
    def request(self) -> PinKey:
        """Return the key of this archive in the lock. It holds no credentials."""
        subject = without_credentials(self.url)
        query = self.url.partition("?")[2]
        # The part of the query that was removed may also select the file, so keep a hash of it.
        if not subject.endswith(query):
            subject += f" {hashlib.sha256(query.encode()).hexdigest()[:8]}"
        return PinKey("archives", subject)

    @property
    def stated_pin(self) -> str | None:
        """Return the pin that the recipe itself gives, if any."""
        return self.sha256


@dataclass(frozen=True)
class PrivateFile:
    """An archive that the user supplies in a --source-dir."""

    name: str
    sha256: str | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def request(self) -> PinKey:
        return PinKey("archives", self.name)

    @property
    def stated_pin(self) -> str | None:
        return self.sha256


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
    def request(self) -> PinKey:
        subject = f"{without_credentials(self.url)} {self.kind} {self.ref}"
        return PinKey("commits", subject)

    @property
    def stated_pin(self) -> str | None:
        """Return the commit, if the recipe gives it in full."""
        return self.ref if self.kind == "commit" and len(self.ref) == 40 else None


@dataclass(frozen=True)
class Refs:
    """The tags and branches of a git repository."""

    tags: Sequence[str] = ()
    branches: Sequence[str] = ()


Lockable = Download | PrivateFile | GitRef
Source = Lockable | LocalPath
