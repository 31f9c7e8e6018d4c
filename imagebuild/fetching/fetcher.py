"""Sources: fetched on the host, verified, and kept by their content."""

import hashlib
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path

from imagebuild.errors import Problem, SourceError
from imagebuild.events import Emit, Noted, Warned
from imagebuild.host import disk
from imagebuild.host.home import locked, scratch_folder
from imagebuild.host.local_path import LocalPath, digest
from imagebuild.host.retrying import Transient, retried
from imagebuild.recipe.apt_sources import is_public_key
from imagebuild.recipe.pip import PipGroup
from imagebuild.recipe.source import Download, GitRef, Lockable, PrivateFile, Refs, Source
from imagebuild.recipe.stack import Component
from imagebuild.sources import archives, checkout, git, history, lfs, stored_checkouts, trees
from imagebuild.sources.history import CommitRange
from imagebuild.sources.stored_checkouts import StoredCheckout
from imagebuild.text.secrets import without_secrets


@dataclass(frozen=True)
class Fetcher:
    """Fetches sources, and keeps them in a local store. Its methods raise SourceError."""

    home: Path
    source_dirs: Sequence[Path]
    emit: Emit
    offline: bool = False
    _began: float = field(default_factory=time.time, init=False, compare=False)
    _pinned_here: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    def pin(self, source: Source) -> str:
        """Return the source's current pin: a sha256 or a commit id."""
        match source:
            case GitRef():
                self._require_online(source)
                return retried(lambda: git.resolve(source), self.emit)
            case Download():
                return self._pin_download(source)
            case PrivateFile():
                return self._store_archive(
                    partial(shutil.copyfile, self._find_private_file(source)), source.name, None
                )
            case LocalPath():
                if not source.is_archive:
                    lfs.refuse_in_folder(source)
                return digest(source)

    def pin_if_quick(self, source: Source) -> str | None:
        """Return the source's current pin if one quick attempt finds it, and otherwise None."""
        with suppress(SourceError, Transient):
            if isinstance(source, GitRef) and source.kind != "commit" and not self.offline:
                return git.resolve(source, timeout=10)
            if isinstance(source, PrivateFile):
                return disk.sha256(self._find_private_file(source))
        return None

    def refs(self, repository: GitRef) -> Refs:
        """List the repository's tags and branches."""
        names = retried(lambda: git.refs(repository, "refs/tags/*", "refs/heads/*"), self.emit)

        def under(prefix: str) -> list[str]:
            return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

        return Refs(under("refs/tags/"), under("refs/heads/"))

    def history(self, good: GitRef, bad: GitRef, subdir: str | None) -> CommitRange:
        """Return the commits between two full commit ids, which may be of two forks."""

        def attempt() -> CommitRange:
            with scratch_folder(self.home) as scratch:
                return history.between(good, bad, subdir, scratch)

        self._require_online(bad)
        return retried(attempt, self.emit)

    def private_files(self) -> Sequence[str]:
        """List the names of the files in the --source-dir directories."""
        for folder in self.source_dirs:
            if not folder.is_dir():
                self.emit(Warned(Problem(f"{folder} is not a directory", "--source-dir")))
        return [path.name for folder in self.source_dirs for path in folder.glob("*")]

    def fetch(self, component: Component, pin: str) -> None:
        """Put the component's pinned source in the store, unless it is already there."""
        if isinstance(component.source, Lockable):
            self._ensure_stored(component.source, pin, component.subdir)

    @contextmanager
    def unpacked(self, component: Component, pin: str) -> Iterator[Path]:
        """Yield a temporary folder that holds the component's source, with its patches applied."""
        source = component.source
        assert source is not None
        with scratch_folder(self.home) as scratch:
            root = scratch / "source"
            is_export = False
            if isinstance(source, LocalPath) and not source.is_archive:
                trees.copy_verified(source, pin, root)
            else:
                self._unpack(source, component, pin, root)
                is_export = not isinstance(source, GitRef)
            if is_export:
                root = archives.top_of(root)
            if isinstance(source, GitRef) and source.kind == "tag":
                checkout.add_tag(source.ref, root)
            folder = root / (component.subdir or "")
            if not (folder.is_dir() and folder.resolve().is_relative_to(root.resolve())):
                message = f"the source has no folder {component.subdir}"
                raise SourceError(message, remedy="Correct `subdir`.")
            for patch in component.patches:
                trees.apply(patch, folder)
            if is_export:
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
        from imagebuild.sources.download import download  # requests is slow to import

        self._require_online(Download(url))
        with scratch_folder(self.home) as scratch:
            key = scratch / "key"
            retried(lambda: download(url, key), self.emit)
            if not is_public_key(key.read_bytes()):
                remedy = "Give the URL of the key itself, and not of a page about it."
                raise SourceError(f"{url} is not an OpenPGP public key", remedy=remedy)
            return disk.sha256(key)

    def pin_pip(self, group: PipGroup, survey: str, preferred: Collection[str]) -> str:
        """Resolve a group for the Python that `survey` describes, with `preferred` files first."""
        from imagebuild.sources.pip.wheelhouse import Wheelhouse

        return Wheelhouse(group, self.home, self.emit, self.offline).pin(survey, preferred)

    def fetch_pip(self, group: PipGroup, pin: str) -> Mapping[str, Path]:
        """Put the pin's files in the store, and return their paths there by file name."""
        from imagebuild.sources.pip.wheelhouse import Wheelhouse

        return Wheelhouse(group, self.home, self.emit, self.offline).fetch(pin)

    def _unpack(self, source: Source, component: Component, pin: str, root: Path) -> None:
        """Unpack a verified copy of the source's archive. The original could change meanwhile."""
        if isinstance(source, LocalPath):
            archive = source.path
            sha256 = pin
        else:
            archive = self._ensure_stored(source, pin, component.subdir)
            sha256 = stored_checkouts.sha256_of(archive) if isinstance(source, GitRef) else pin
        copy = root.with_name("archive")
        trees.copy_verified(LocalPath(archive, is_archive=True), sha256, copy)
        archives.unpack(copy, root, f"{component.name}'s archive")
        copy.unlink()

    def _ensure_stored(self, source: Lockable, pin: str, subdir: str | None) -> Path:
        """Return the source's file in the store, and fetch it first if it is missing or damaged."""
        if not (stored := self._find_intact(source, pin, subdir)):
            with self._exclusively(pin, source):
                # Another run may have fetched it while this one waited.
                stored = self._find_intact(source, pin, subdir) or self._fetch_into_store(
                    source, pin, subdir
                )
        with suppress(PermissionError):  # gc goes by the time of last use.
            stored.touch()
        return stored

    def _find_intact(self, source: Lockable, pin: str, subdir: str | None) -> Path | None:
        """Return the source's file in the store, or None if it is missing or damaged."""
        if isinstance(source, GitRef):
            return self._checkout_place(pin, subdir).find()
        archive = self._archive_path(pin)
        return archive if archive.exists() and disk.sha256(archive) == pin else None

    def _fetch_into_store(self, source: Lockable, pin: str, subdir: str | None) -> Path:
        if isinstance(source, GitRef):
            return self._check_out(source, self._checkout_place(pin, subdir))
        if isinstance(source, Download):
            self._download(source, pin)
        else:
            self._store_archive(
                partial(shutil.copyfile, self._find_private_file(source)), source.name, pin
            )
        return self._archive_path(pin)

    def _exclusively(self, name: str, source: Lockable) -> AbstractContextManager[None]:
        """Keep other threads and processes with this home from fetching the same source."""

        @cache
        def say_once() -> None:
            self.emit(Noted(f"waiting for another run to fetch {source}"))

        return locked(self.home, f"source-{name}", say_once)

    def _pin_download(self, source: Download) -> str:
        """Download an unpinned archive, unless another run has done so since this one began."""
        self._require_online(source)
        name = hashlib.sha256(source.url.encode()).hexdigest()
        receipt = self.home / "locks" / f"source-{name}.receipt"
        is_first_time = name not in self._pinned_here
        self._pinned_here.add(name)
        with self._exclusively(name, source):
            with suppress(FileNotFoundError, ValueError):
                when, pin = receipt.read_text().split()
                is_recent = is_first_time and self._began <= float(when) <= time.time()
                if is_recent and self._find_intact(source, pin, None):
                    return pin
            pin = self._download(source, None)
            disk.write(receipt, f"{time.time()} {pin}\n".encode())
        return pin

    def _checkout_place(self, commit: str, subdir: str | None) -> StoredCheckout:
        return StoredCheckout(self.home / "sources" / "git", commit, subdir)

    def _archive_path(self, sha256: str) -> Path:
        return self.home / "sources" / "sha256" / sha256

    def _store_archive(self, write: Callable[[Path], object], name: str, wanted: str | None) -> str:
        """Verify and store the archive that `write` creates, and return its sha256."""
        with scratch_folder(self.home) as scratch:
            file = scratch / "archive"
            write(file)
            found = disk.sha256(file)
            archives.require_archive(file, name)
            if wanted not in (None, found):
                raise SourceError(
                    f"{name} has sha256 {found}, and the checksum that is pinned is {wanted}",
                    remedy="If you trust it, correct `sha256` or run `imagebuild lock --update`.",
                )
            self._archive_path(found).parent.mkdir(parents=True, exist_ok=True)
            file.replace(self._archive_path(found))
        return found

    def _download(self, source: Download, wanted: str | None) -> str:
        """Store the archive from its URL, or else from the first good mirror. Return its sha256."""
        from imagebuild.sources.download import download  # requests is slow to import

        self._require_online(source)

        def download_with_retries(url: str, file: Path) -> None:
            retried(lambda: download(url, file), self.emit)

        problems: list[Problem] = []
        for url in (source.url, *source.mirrors):
            try:
                pin = self._store_archive(
                    partial(download_with_retries, url), without_secrets(url), wanted
                )
            except SourceError as error:
                problems += error.problems
            else:
                for problem in problems:
                    self.emit(Warned(Problem(f"{problem.message}; a mirror was used instead")))
                return pin
        raise SourceError.of(problems)

    def _check_out(self, source: GitRef, place: StoredCheckout) -> Path:
        if place.earlier.exists():
            try:
                return self._check_out_again(source, place)
            except SourceError as error:
                if self.offline:
                    raise SourceError(
                        f"the stored checkout of {source} cannot be used --offline: {error}",
                        remedy="Run `imagebuild fetch` while the repository can be reached.",
                    ) from None
        self._require_online(source)
        with scratch_folder(self.home) as scratch:
            tree = scratch / "tree"
            retried(lambda: git.check_out(source, place.commit, place.subdir, tree), self.emit)
            return place.keep(tree, scratch)

    def _check_out_again(self, source: GitRef, place: StoredCheckout) -> Path:
        with scratch_folder(self.home) as scratch:
            earlier = scratch / "earlier"
            tree = scratch / "tree"
            archives.unpack(place.earlier, earlier, "its tar file")
            checkout.check_out_again(earlier, source, place.commit, place.subdir, tree)
            return place.keep(tree, scratch)

    def _find_private_file(self, source: PrivateFile) -> Path:
        for folder in self.source_dirs:
            if (folder / source.name).is_file():
                return folder / source.name
        searched = [
            str(folder) if folder.is_dir() else f"{folder} (no such directory)"
            for folder in self.source_dirs
        ]
        remedy = "Name the directory that has it with --source-dir or IMAGEBUILD_SOURCE_DIR."
        if alike := get_close_matches(source.name, self.private_files(), cutoff=0.8):
            remedy = f"Put it there, or choose one that is there: {', '.join(sorted(alike))}."
        raise SourceError(
            f"cannot find {source.name}; searched: {', '.join(searched) or 'no --source-dir'}",
            remedy=remedy,
        )

    def _require_online(self, source: Download | GitRef) -> None:
        if self.offline:
            message = f"{without_secrets(source.url)} is needed, and this run is --offline"
            raise SourceError(message, remedy="Run `imagebuild fetch` while it can be reached.")
