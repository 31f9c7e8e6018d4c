"""Where a component's source comes from."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from imagebuild.model.lock import Request

RefKind = Literal["tag", "branch", "commit"]

_SECRET_PARAMETER = re.compile(
    r"(?i)([?&][\w-]{0,40}(?:token|jwt|sig|key|pass|secret|cred|auth|session)[\w-]{0,40}=)[^&\s'\"\\]*"
)


def without_credentials(text: str) -> str:
    """`text` with any user, token and signature taken out of its HTTP URLs."""
    text = re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", text)
    return _SECRET_PARAMETER.sub(r"\1...", text)


def without_secrets(text: str) -> str:
    """`text` as it may be shown: any part of a URL's query may be a secret."""
    return re.sub(r"(?i)(https?://[^\s?]*)\?[^\s'\")\\]+", r"\1?...", without_credentials(text))


@dataclass(frozen=True)
class Download:
    url: str
    mirrors: tuple[str, ...] = ()
    sha256: str | None = None

    def __str__(self) -> str:
        return without_secrets(self.url)

    @property
    def request(self) -> Request:
        subject = without_credentials(self.url)
        query = self.url.partition("?")[2]
        if not subject.endswith(query):  # what was taken out may also say which file is meant
            subject += f" {hashlib.sha256(query.encode()).hexdigest()[:8]}"
        return Request("archives", subject)

    @property
    def stated_pin(self) -> str | None:
        return self.sha256


@dataclass(frozen=True)
class PrivateFile:
    name: str
    sha256: str | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def request(self) -> Request:
        return Request("archives", self.name)

    @property
    def stated_pin(self) -> str | None:
        return self.sha256


@dataclass(frozen=True)
class GitRef:
    url: str
    kind: RefKind
    ref: str
    local: Path | None = None
    """Where `url` leads, if it is a path."""

    def __str__(self) -> str:
        return f"{self.kind} {self.ref} of {without_secrets(self.url)}"

    @property
    def request(self) -> Request:
        subject = f"{without_credentials(self.url)} {self.kind} {self.ref}"
        return Request("commits", subject)

    @property
    def stated_pin(self) -> str | None:
        return self.ref if self.kind == "commit" and len(self.ref) == 40 else None


@dataclass(frozen=True)
class Refs:
    """The names that a repository has."""

    tags: Sequence[str] = ()
    branches: Sequence[str] = ()


@dataclass(frozen=True)
class LocalPath:
    """A directory or an archive on this machine. It is hashed on each run, and never locked."""

    path: Path
    is_archive: bool = False
    skip: tuple[Path, ...] = ()
    """Folders inside it that imagebuild itself writes to."""
    ignore_files: tuple[str, ...] = ()
    """The first of these that the folder has says what is left out, by Docker's rules."""

    def __str__(self) -> str:
        return str(self.path)

    def as_context_of(self, dockerfile: str) -> "LocalPath":
        """Return this folder as the build context of the Dockerfile of that name in it."""
        return replace(self, ignore_files=(f"{dockerfile}.dockerignore", ".dockerignore"))


Lockable = Download | PrivateFile | GitRef
Source = Lockable | LocalPath
