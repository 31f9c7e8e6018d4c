"""What the rest of imagebuild may ask of the source store."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from imagebuild.host.local_path import LocalPath
from imagebuild.recipe.source import GitRef, Refs, Source
from imagebuild.recipe.stack import Component


class Sources(Protocol):
    """Upstream, behind the store. Its methods raise SourceError."""

    def pin(self, source: Source) -> str:
        """What the source is now: a sha256 or a commit id."""

    def glance(self, source: Source) -> str | None:
        """As `pin` where that is quick and works at once; otherwise None."""

    def refs(self, repository: GitRef) -> Refs: ...

    def private_files(self) -> Sequence[str]:
        """The names in the --source-dir directories."""

    def fetch(self, component: Component, pin: str) -> None:
        """Makes sure that this machine has the source, as pinned."""

    def unpacked(self, component: Component, pin: str) -> AbstractContextManager[Path]:
        """The patched source, in a folder that lasts as long as the context."""

    def snapshot(self, folder: LocalPath, pin: str) -> AbstractContextManager[Path]:
        """Give a private copy of what `pin` covers in `folder`, for as long as the context."""
