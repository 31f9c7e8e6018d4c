"""Git LFS: a build gets the real file or an error, and never the pointer that stands for it."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from imagebuild.errors import SourceError
from imagebuild.host import disk
from imagebuild.host.local_path import LocalPath, entries
from imagebuild.host.retrying import Transient
from imagebuild.sources import git_process
from imagebuild.sources.git_process import Git

_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*"
)
_LARGEST_POINTER = 1024
_FILTER = (
    "filter.lfs.process=git-lfs filter-process",
    "filter.lfs.required=true",
    # A repository's .lfsconfig could otherwise leave some of its files as pointers.
    "lfs.fetchinclude=",
    "lfs.fetchexclude=",
    "lfs.skipdownloaderrors=false",
)


def download(git: Git, repository: Path, root: Path) -> None:
    """Replace the pointers in one repository of the checkout at `root` with their files."""
    pointers = _tracked_pointers(git, repository)
    if not pointers:
        return
    summary = _summary(list(pointers), root)
    if not shutil.which("git-lfs"):
        message = f"the source keeps {summary} in Git LFS, and git-lfs is not installed"
        raise SourceError(message, remedy="Install git-lfs.")

    for path in pointers:
        path.unlink()
    settings = [word for each in _FILTER for word in ("-c", each)]
    command = ["--literal-pathspecs", "checkout", "--pathspec-from-file=-", "--pathspec-file-nul"]
    details: Sequence[str] = ()
    try:
        git.run(
            *settings, *command, cwd=repository, stdin=_nul_separated(list(pointers), repository)
        )
    except SourceError as error:
        details = error.problems[0].details
    except Transient as fault:  # git-lfs has already tried again
        details = fault.error.problems[0].details
    if missing := [path for path, sha256 in pointers.items() if not _has_sha256(path, sha256)]:
        raise SourceError(
            f"cannot get {_summary(missing, root)} from Git LFS",
            details=details,
            remedy="Check that the file was pushed, and that `git lfs pull` works in a clone.",
        )
    _mark_unchanged(git, list(pointers), repository)


def copy_from(earlier: Path, git: Git, repository: Path, root: Path) -> None:
    """Replace pointers as `download` does, but with the files of an earlier copy of `root`."""
    pointers = _tracked_pointers(git, repository)
    for path, sha256 in pointers.items():
        name = path.relative_to(root)
        if not _has_sha256(earlier / name, sha256):
            raise SourceError(f"the stored checkout lacks {name}, which is kept in Git LFS")
        shutil.copyfile(earlier / name, path)
    _mark_unchanged(git, list(pointers), repository)


def refuse_in_folder(source: LocalPath) -> None:
    """Raise SourceError for a pointer in a local folder, unless git tracks it as plain text."""
    for name, entry in entries(source):
        if _pointer_sha256(entry) and not _is_tracked_as_text(Path(entry)):
            raise SourceError(
                f"{source.path / name} is a Git LFS pointer, not the file that it stands for",
                remedy="Install git-lfs, and run `git lfs pull` in the repository that it is from.",
            )


def refuse_in_export(root: Path, folder: Path) -> None:
    """Raise SourceError for a pointer under `folder` of an archive whose repository uses LFS."""
    for path in filter(_pointer_sha256, disk.walk(folder)):
        name = path.relative_to(root)
        attributes = (root / parent / ".gitattributes" for parent in name.parents)
        if any(each.is_file() and b"filter=lfs" in each.read_bytes() for each in attributes):
            raise SourceError(
                f"the archive's {name} is a Git LFS pointer, not the file that it stands for",
                remedy="Use a `git` source, or an archive that was made with its LFS files.",
            )


def _pointer_sha256(path: disk.AnyPath) -> str | None:
    """Return the sha256 that the file stands for, or None if it is not a pointer."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_POINTER:
        return None
    found = _POINTER.fullmatch(b"".join(disk.chunks(path)))
    return found[1].decode() if found else None


def _tracked_pointers(git: Git, repository: Path) -> dict[Path, str]:
    listed = git.run("ls-files", "-z", "--", ":(attr:filter=lfs)", cwd=repository)
    paths = (repository / os.fsdecode(name) for name in listed.split(b"\0") if name)
    return {path: sha256 for path in paths if (sha256 := _pointer_sha256(path))}


def _is_tracked_as_text(path: Path) -> bool:
    git = git_process.as_configured()
    try:
        tracked = git.run("--literal-pathspecs", "ls-files", "--", path.name, cwd=path.parent)
        attribute = git.text("check-attr", "filter", "--", path.name, cwd=path.parent)
    except SourceError:  # The file is in no repository.
        return False
    return bool(tracked) and not attribute.endswith(": lfs")


def _mark_unchanged(git: Git, paths: Sequence[Path], repository: Path) -> None:
    """Mark the files as unchanged, so that git without git-lfs does not report them as edited."""
    listed = _nul_separated(paths, repository)
    git.run("update-index", "--assume-unchanged", "-z", "--stdin", cwd=repository, stdin=listed)


def _has_sha256(path: Path, sha256: str) -> bool:
    return path.is_file() and disk.sha256(path) == sha256


def _nul_separated(paths: Sequence[Path], repository: Path) -> bytes:
    return b"".join(os.fsencode(path.relative_to(repository)) + b"\0" for path in paths)


def _summary(paths: Sequence[Path], root: Path) -> str:
    """Name the first five paths for a message, and count the rest."""
    names = ", ".join(str(path.relative_to(root)) for path in paths[:5])
    return f"{names} and {len(paths) - 5} more" if len(paths) > 5 else names
