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


@dataclass(frozen=True)
class Download:
    url: str
    mirrors: tuple[str, ...] = ()
    sha256: str | None = None

    def __str__(self) -> str:
        return without_secrets(self.url)

    @property
    def request(self) -> PinKey:
        subject = without_credentials(self.url)
        query = self.url.partition("?")[2]
        if not subject.endswith(query):  # what was taken out may also say which file is meant
            subject += f" {hashlib.sha256(query.encode()).hexdigest()[:8]}"
        return PinKey("archives", subject)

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
    def request(self) -> PinKey:
        return PinKey("archives", self.name)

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
    def request(self) -> PinKey:
        subject = f"{without_credentials(self.url)} {self.kind} {self.ref}"
        return PinKey("commits", subject)

    @property
    def stated_pin(self) -> str | None:
        return self.ref if self.kind == "commit" and len(self.ref) == 40 else None


@dataclass(frozen=True)
class Refs:
    """The names that a repository has."""

    tags: Sequence[str] = ()
    branches: Sequence[str] = ()


Lockable = Download | PrivateFile | GitRef
Source = Lockable | LocalPath
