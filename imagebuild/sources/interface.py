"""What the rest of imagebuild may ask of the source store."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from imagebuild.host.local_path import LocalPath
from imagebuild.recipe.pip import PipGroup
from imagebuild.recipe.source import GitRef, Refs, Source
from imagebuild.recipe.stack import Component
from imagebuild.sources.history import History


class Sources(Protocol):
    """Fetches sources, and keeps them in a local store. Its methods raise SourceError."""

    def pin(self, source: Source) -> str:
        """Return the source's current pin: a sha256 or a commit id."""

    def glance(self, source: Source) -> str | None:
        """Return the source's current pin if one quick attempt finds it, and otherwise None."""

    def refs(self, repository: GitRef) -> Refs:
        """List the repository's tags and branches."""

    def history(self, good: GitRef, bad: GitRef, subdir: str | None) -> History:
        """Return the commits between two full commit ids, which may be of two forks."""

    def private_files(self) -> Sequence[str]:
        """List the names of the files in the --source-dir directories."""

    def fetch(self, component: Component, pin: str) -> None:
        """Put the component's pinned source in the store, unless it is already there."""

    def unpacked(self, component: Component, pin: str) -> AbstractContextManager[Path]:
        """Yield a temporary folder that holds the component's source, with its patches applied."""

    def snapshot(self, folder: LocalPath, pin: str) -> AbstractContextManager[Path]:
        """Yield a temporary copy of a local folder, after checking that it matches `pin`."""

    def pin_key(self, url: str) -> str:
        """Return the sha256 of the OpenPGP key at `url`."""

    def pin_pip(self, group: PipGroup, survey: str, preferred: Collection[str]) -> str:
        """Resolve a group for the Python that `survey` describes, with `preferred` files first."""

    def fetch_pip(self, group: PipGroup, pin: str) -> Mapping[str, Path]:
        """Put the pin's files in the store, and return their paths there by file name."""
