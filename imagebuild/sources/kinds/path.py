"""`path` and `--source`: a directory or an archive on this machine."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from imagebuild.host.local_path import LocalPath, digest
from imagebuild.sources import archives, lfs, trees
from imagebuild.sources.source import Source, WrittenSource
from imagebuild.sources.store import Store


class LocalSource(LocalPath, Source):
    """It is hashed on each run, and never locked or stored. `render` copies it."""

    keys = ("path",)
    is_remote = False

    @classmethod
    def read(cls, written: WrittenSource) -> Source:
        return written.local(written.path_to("path", written.filled("path")))

    def as_context_of(self, dockerfile: Path) -> Self:
        """Return this folder as the build context of a Dockerfile, which may be elsewhere."""
        return replace(self, ignore_files=(f"{dockerfile}.dockerignore", ".dockerignore"))

    @property
    def is_export(self) -> bool:
        return self.is_archive  # A directory is searched when it is pinned.

    def pin(self, store: Store) -> str:
        if not self.is_archive:
            lfs.refuse_in_folder(self)
        return digest(self)

    def unpack(self, store: Store, pin: str, subdir: str | None, root: Path, name: str) -> Path:
        if self.is_archive:
            trees.unpack_verified(self.path, pin, root, name)
            return archives.top_of(root)
        trees.copy_verified(self, pin, root)
        return root
