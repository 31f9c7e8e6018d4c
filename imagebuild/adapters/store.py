"""Sources: fetched on the host, verified, and kept by their content."""

import hashlib
import shutil
import subprocess
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from imagebuild import disk
from imagebuild.adapters import archives, git
from imagebuild.adapters.host import scratch_folder
from imagebuild.adapters.retrying import Transient, retried
from imagebuild.errors import Problem, SourceError
from imagebuild.model.event import Warned
from imagebuild.model.source import (
    Download,
    GitRef,
    LocalPath,
    PrivateFile,
    Refs,
    Source,
    without_secrets,
)
from imagebuild.model.stack import Component, File
from imagebuild.ports import Emit

_PATCH = ("patch", "-p1", "--batch", "--forward", "--fuzz=0", "--no-backup-if-mismatch")


@dataclass(frozen=True)
class Store:
    home: Path
    source_dirs: Sequence[Path]
    emit: Emit
    offline: bool = False

    def pin(self, source: Source) -> str:
        match source:
            case GitRef():
                self._require_upstream(source)
                return retried(lambda: git.resolve(source), self.emit)
            case Download():
                return self._download(source, None)
            case PrivateFile():
                return self._keep(partial(shutil.copyfile, self._find(source)), source.name, None)
            case LocalPath():
                return disk.digest(source)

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
        source, stored = component.source, self._path(component, pin)
        if isinstance(source, GitRef):
            if not stored.exists():
                self._check_out(source, pin, component.subdir, stored)
        elif isinstance(source, LocalPath):
            return
        elif not (stored.exists() and disk.sha256(stored) == pin):
            if isinstance(source, Download):
                self._download(source, pin)
            elif isinstance(source, PrivateFile):
                self._keep(partial(shutil.copyfile, self._find(source)), source.name, pin)
        with suppress(PermissionError):  # so that gc sees it in use
            stored.touch()

    @contextmanager
    def unpacked(self, component: Component, pin: str) -> Iterator[Path]:
        source = component.source
        with scratch_folder(self.home) as scratch:
            root = scratch / "source"
            if isinstance(source, LocalPath) and not source.is_archive:
                _copy_tree(source, root, pin)
            else:
                archive = (
                    source.path if isinstance(source, LocalPath) else self._path(component, pin)
                )
                archives.unpack(archive, root, f"{component.name}'s archive")
                root = root if isinstance(source, GitRef) else archives.top_of(root)
            folder = root / (component.subdir or "")
            if not (folder.is_dir() and folder.resolve().is_relative_to(root.resolve())):
                message = f"the source has no folder {component.subdir}"
                raise SourceError(message, remedy="Correct `subdir`.")
            for patch in component.patches:
                _apply(patch, folder)
            yield root

    def _path(self, component: Component, pin: str) -> Path:
        if not isinstance(component.source, GitRef):
            return self._archive(pin)
        part = component.subdir and hashlib.sha256(component.subdir.encode()).hexdigest()[:16]
        return self.home / "sources" / "git" / "-".join(filter(None, (pin, part)))

    def _archive(self, sha256: str) -> Path:
        return self.home / "sources" / "sha256" / sha256

    def _keep(self, bring: Callable[[Path], object], name: str, wanted: str | None) -> str:
        """Stores the archive that `bring` writes, once it is known to be whole and right."""
        with scratch_folder(self.home) as scratch:
            bring(file := scratch / "archive")
            found = disk.sha256(file)
            if found != wanted:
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
        from imagebuild.adapters.download import download  # requests is slow to import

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

    def _check_out(self, source: GitRef, commit: str, subdir: str | None, stored: Path) -> None:
        self._require_upstream(source)
        with scratch_folder(self.home) as scratch:
            tree = scratch / "tree"
            retried(lambda: git.check_out(source, commit, subdir, tree), self.emit)
            with disk.atomically(stored) as file, tarfile.open(file, "w") as tar:
                # One time for all, so that make takes no generated file to be out of date.
                now = int(tree.stat().st_mtime)
                tar.add(tree, ".", filter=lambda member: _dated(member, now))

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


def _dated(member: tarfile.TarInfo, mtime: int) -> tarfile.TarInfo:
    member.mtime = mtime
    return member


def _copy_tree(source: LocalPath, root: Path, pin: str) -> None:
    root.mkdir()
    for name, path in disk.walk_source(source):
        if path.is_dir() and not path.is_symlink():
            (root / name).mkdir()
        else:
            shutil.copy2(path, root / name, follow_symlinks=False)
    if disk.digest(LocalPath(root)) != pin:
        raise SourceError(f"{source.path} changed while it was read", remedy="Run this again.")


def _apply(patch: File, folder: Path) -> None:
    try:
        done = subprocess.run(_PATCH, cwd=folder, input=patch.content, capture_output=True)
    except FileNotFoundError:
        raise SourceError("`patch` is not installed", remedy="Install it.") from None
    if done.returncode:
        raise SourceError(
            f"the patch {patch.name} does not apply",
            details=(done.stdout + done.stderr).decode(errors="replace").splitlines()[-12:],
            remedy="Rebase it on this version, or drop it if upstream has the change.",
        )
