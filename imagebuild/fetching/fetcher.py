"""Fetching on the host: each thing is verified, and kept in the store by its content."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from imagebuild.errors import SourceError
from imagebuild.host import disk
from imagebuild.host.home import scratch_folder
from imagebuild.host.local_path import LocalPath
from imagebuild.host.retrying import Transient
from imagebuild.recipe.apt_sources import is_public_key
from imagebuild.recipe.pip import PipGroup
from imagebuild.recipe.stack import Component
from imagebuild.sources import lfs, trees
from imagebuild.sources.kinds.url import save
from imagebuild.sources.source import Lockable, Source
from imagebuild.sources.store import Store


class Fetcher(Store):
    """The store, with what it takes to fill it for a stack. Its methods raise SourceError."""

    def pin(self, source: Source) -> str:
        """Return the source's current pin: a sha256 or a commit id."""
        return source.pin(self)

    def pin_if_quick(self, source: Source) -> str | None:
        """Return the source's current pin if one quick attempt finds it, and otherwise None."""
        with suppress(SourceError, Transient):
            return source.pin_if_quick(self)
        return None

    def fetch(self, component: Component, pin: str) -> None:
        """Put the component's pinned source in the store, unless it is already there."""
        if isinstance(component.source, Lockable):
            component.source.fetch(self, pin, component.subdir)

    @contextmanager
    def unpacked(self, component: Component, pin: str) -> Iterator[Path]:
        """Yield a temporary folder that holds the component's source, with its patches applied."""
        source = component.source
        assert source is not None
        with scratch_folder(self.home) as scratch:
            root = source.unpack(self, pin, component.subdir, scratch / "source", component.name)
            folder = root / (component.subdir or "")
            if not (folder.is_dir() and folder.resolve().is_relative_to(root.resolve())):
                message = f"the source has no folder {component.subdir}"
                raise SourceError(message, remedy="Correct `subdir`.")
            for patch in component.patches:
                trees.apply(patch.name, patch.content, folder)
            if source.is_export:
                lfs.refuse_in_export(root, folder)
            yield root

    @contextmanager
    def snapshot(self, folder: LocalPath, pin: str) -> Iterator[Path]:
        """Yield a temporary copy of a local folder, after checking that it matches `pin`."""
        with scratch_folder(self.home) as scratch:
            trees.copy_verified(folder, pin, scratch / "context")
            yield scratch / "context"

    def pin_key(self, url: str) -> str:
        """Return the sha256 of the OpenPGP key at `url`."""
        self.require_online(url)
        with scratch_folder(self.home) as scratch:
            key = scratch / "key"
            save(self, url, key)
            if not is_public_key(key.read_bytes()):
                remedy = "Give the URL of the key itself, and not of a page about it."
                raise SourceError(f"{url} is not an OpenPGP public key", remedy=remedy)
            return disk.sha256(key)

    def pin_pip(self, group: PipGroup, survey: str, preferred: Collection[str]) -> str:
        """Resolve a group for the Python that `survey` describes, with `preferred` files first."""
        from imagebuild.fetching.pip.wheelhouse import Wheelhouse

        return Wheelhouse(group, self).pin(survey, preferred)

    def fetch_pip(self, group: PipGroup, pin: str) -> Mapping[str, Path]:
        """Put the pin's files in the store, and return their paths there by file name."""
        from imagebuild.fetching.pip.wheelhouse import Wheelhouse

        return Wheelhouse(group, self).fetch(pin)
