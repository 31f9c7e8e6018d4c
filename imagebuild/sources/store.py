"""Sources: fetched on the host, verified, and kept by their content."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path

from imagebuild.errors import Problem, SourceError
from imagebuild.events import Emit, Noted, Warned
from imagebuild.host import disk
from imagebuild.host.local_path import LocalPath, digest
from imagebuild.host.machine import Machine, scratch_folder
from imagebuild.host.retrying import Transient, retried
from imagebuild.recipe.source import Download, GitRef, Lockable, PrivateFile, Refs, Source
from imagebuild.recipe.stack import Component
from imagebuild.sources import archives, checkout, git, lfs, stored_checkouts, trees
from imagebuild.sources.stored_checkouts import StoredCheckout
from imagebuild.text.secrets import without_secrets


@dataclass(frozen=True)
class Store:
    home: Path
    source_dirs: Sequence[Path]
    emit: Emit
    offline: bool = False
    _began: float = field(default_factory=time.time, init=False, compare=False)
    _pinned_here: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    def pin(self, source: Source) -> str:
        match source:
            case GitRef():
                self._require_upstream(source)
                return retried(lambda: git.resolve(source), self.emit)
            case Download():
                return self._pin_download(source)
            case PrivateFile():
                return self._keep(partial(shutil.copyfile, self._find(source)), source.name, None)
            case LocalPath():
                if not source.is_archive:
                    lfs.refuse_in_folder(source)
                return digest(source)

    def glance(self, source: Source) -> str | None:
        with suppress(SourceError, Transient):
            if isinstance(source, GitRef) and source.kind != "commit" and not self.offline:
                return git.resolve(source, timeout=10)
            if isinstance(source, PrivateFile):
                return disk.sha256(self._find(source))
        return None

    def refs(self, repository: GitRef) -> Refs:
        names = retried(lambda: git.refs(repository, "refs/tags/*", "refs/heads/*"), self.emit)
        tags, branches = (
            [name.removeprefix(folder) for name in names if name.startswith(folder)]
            for folder in ("refs/tags/", "refs/heads/")
        )
        return Refs(tags, branches)

    def private_files(self) -> Sequence[str]:
        for folder in self.source_dirs:
            if not folder.is_dir():
                self.emit(Warned(Problem(f"{folder} is not a directory", "--source-dir")))
        return [path.name for folder in self.source_dirs for path in folder.glob("*")]

    def fetch(self, component: Component, pin: str) -> None:
        if isinstance(component.source, Lockable):
            self._stored(component.source, pin, component.subdir)

    @contextmanager
    def unpacked(self, component: Component, pin: str) -> Iterator[Path]:
        source = component.source
        assert source is not None
        with scratch_folder(self.home) as scratch:
            root, is_export = scratch / "source", False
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
        with scratch_folder(self.home) as scratch:
            trees.copy_verified(folder, pin, scratch / "context")
            yield scratch / "context"

    def _unpack(self, source: Source, component: Component, pin: str, root: Path) -> None:
        """Unpack a private copy of the source's archive, so that what is read is what has `pin`."""
        if isinstance(source, LocalPath):
            archive, sha256 = source.path, pin
        else:
            archive = self._stored(source, pin, component.subdir)
            sha256 = stored_checkouts.sha256_of(archive) if isinstance(source, GitRef) else pin
        copy = root.with_name("archive")
        trees.copy_verified(LocalPath(archive, is_archive=True), sha256, copy)
        archives.unpack(copy, root, f"{component.name}'s archive")
        copy.unlink()

    def _stored(self, source: Lockable, pin: str, subdir: str | None) -> Path:
        """Return the source's file in the store, and bring it first if it is missing or damaged."""
        if not (stored := self._intact(source, pin, subdir)):
            with self._exclusively(pin, source):
                # Another run may have brought it while this one waited.
                stored = self._intact(source, pin, subdir) or self._bring(source, pin, subdir)
        with suppress(PermissionError):  # so that gc sees it in use
            stored.touch()
        return stored

    def _intact(self, source: Lockable, pin: str, subdir: str | None) -> Path | None:
        if isinstance(source, GitRef):
            return self._checkout(pin, subdir).find()
        archive = self._archive(pin)
        return archive if archive.exists() and disk.sha256(archive) == pin else None

    def _bring(self, source: Lockable, pin: str, subdir: str | None) -> Path:
        if isinstance(source, GitRef):
            return self._check_out(source, self._checkout(pin, subdir))
        if isinstance(source, Download):
            self._download(source, pin)
        else:
            self._keep(partial(shutil.copyfile, self._find(source)), source.name, pin)
        return self._archive(pin)

    def _exclusively(self, name: str, source: Lockable) -> AbstractContextManager[None]:
        """Keep other threads and processes with this home from bringing the same source."""

        @cache
        def say_once() -> None:
            self.emit(Noted(f"waiting for another run to fetch {source}"))

        return Machine(self.home).exclusively(f"source-{name}", say_once)

    def _pin_download(self, source: Download) -> str:
        """Download an unpinned archive, unless another run has done so since this one began."""
        self._require_upstream(source)
        name = hashlib.sha256(source.url.encode()).hexdigest()
        receipt = self.home / "locks" / f"source-{name}.receipt"
        is_first_time = name not in self._pinned_here
        self._pinned_here.add(name)
        with self._exclusively(name, source):
            with suppress(FileNotFoundError, ValueError):
                when, pin = receipt.read_text().split()
                is_news = is_first_time and self._began <= float(when) <= time.time()
                if is_news and self._intact(source, pin, None):
                    return pin
            pin = self._download(source, None)
            disk.write(receipt, f"{time.time()} {pin}\n".encode())
        return pin

    def _checkout(self, commit: str, subdir: str | None) -> StoredCheckout:
        return StoredCheckout(self.home / "sources" / "git", commit, subdir)

    def _archive(self, sha256: str) -> Path:
        return self.home / "sources" / "sha256" / sha256

    def _keep(self, bring: Callable[[Path], object], name: str, wanted: str | None) -> str:
        """Stores the archive that `bring` writes, once it is known to be whole and right."""
        with scratch_folder(self.home) as scratch:
            bring(file := scratch / "archive")
            found = disk.sha256(file)
            archives.require_archive(file, name)
            if wanted not in (None, found):
                raise SourceError(
                    f"{name} has sha256 {found}, and the checksum that is pinned is {wanted}",
                    remedy="If you trust it, correct `sha256` or run `imagebuild lock --update`.",
                )
            self._archive(found).parent.mkdir(parents=True, exist_ok=True)
            file.replace(self._archive(found))
        return found

    def _download(self, source: Download, wanted: str | None) -> str:
        from imagebuild.sources.download import download  # requests is slow to import

        self._require_upstream(source)

        def bring(url: str, file: Path) -> None:
            retried(lambda: download(url, file), self.emit)

        problems: list[Problem] = []
        for url in (source.url, *source.mirrors):
            try:
                pin = self._keep(partial(bring, url), without_secrets(url), wanted)
            except SourceError as error:
                problems += error.problems
            else:
                for problem in problems:
                    self.emit(Warned(Problem(f"{problem.message}; a mirror had it")))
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
        self._require_upstream(source)
        with scratch_folder(self.home) as scratch:
            tree = scratch / "tree"
            retried(lambda: git.check_out(source, place.commit, place.subdir, tree), self.emit)
            return place.keep(tree, scratch)

    def _check_out_again(self, source: GitRef, place: StoredCheckout) -> Path:
        with scratch_folder(self.home) as scratch:
            earlier, tree = scratch / "earlier", scratch / "tree"
            archives.unpack(place.earlier, earlier, "it")
            checkout.check_out_again(earlier, source, place.commit, place.subdir, tree)
            return place.keep(tree, scratch)

    def _find(self, source: PrivateFile) -> Path:
        for folder in self.source_dirs:
            if (folder / source.name).is_file():
                return folder / source.name
        searched = [f"{d}{'' if d.is_dir() else ' (no such directory)'}" for d in self.source_dirs]
        remedy = "Name the directory that has it with --source-dir or IMAGEBUILD_SOURCE_DIR."
        if alike := get_close_matches(source.name, self.private_files(), cutoff=0.8):
            remedy = f"Put it there, or choose one that is there: {', '.join(sorted(alike))}."
        raise SourceError(
            f"cannot find {source.name}; searched: {', '.join(searched) or 'no --source-dir'}",
            remedy=remedy,
        )

    def _require_upstream(self, source: Download | GitRef) -> None:
        if self.offline:
            message = f"{without_secrets(source.url)} is needed, and this run is --offline"
            raise SourceError(message, remedy="Run `imagebuild fetch` while it can be reached.")
