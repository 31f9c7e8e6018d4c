"""Checking out a commit so that what a build sees depends on the commit alone."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from imagebuild.errors import SourceError
from imagebuild.sources import git_process, lfs
from imagebuild.sources.git_process import Git
from imagebuild.sources.git_ref import GitRef
from imagebuild.text.secrets import without_credentials, without_secrets

_EVERY_REF = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
_UPDATE_SUBMODULES = ("submodule", "--quiet", "update", "--init", "--recursive", "--force")


def check_out(source: GitRef, commit: str, subdir: str | None, folder: Path) -> None:
    """Fetch one commit into `folder`, with its submodules and LFS files, and with no tags.

    The checkout keeps .git, because builds read their version from it.
    """
    shutil.rmtree(folder, ignore_errors=True)
    start(source, folder)
    with git_process.with_access(folder) as git:
        partial = ["--filter=blob:none"] if subdir else []
        try:
            git.run(
                "fetch", "--quiet", "--no-tags", "--depth=1", *partial, "origin", commit, cwd=folder
            )
        except SourceError:  # Some servers do not allow fetching a single commit.
            fetch_history(git, folder, *partial)
            commit_in(git, folder, source, commit)
        _write_files(git, commit, subdir, folder)
        if _has_submodules(folder, subdir):
            _fetch_submodules(git, source, subdir, folder)
        for repository in _repositories(git, folder):
            lfs.download(git, repository, folder)
            _tidy(git, repository)


def check_out_again(
    earlier: Path, source: GitRef, commit: str, subdir: str | None, folder: Path
) -> None:
    """Check out as `check_out` does, but offline, from the git objects of the checkout `earlier`.

    The files and settings of `earlier` are not trusted. Raise SourceError if it lacks an object.
    """
    git = git_process.neutral().with_variables(GIT_ALLOW_PROTOCOL="none")
    start(source, folder)
    if subdir:  # The files outside it were never fetched.
        git.run("config", "remote.origin.promisor", "true", cwd=folder)
    _move_objects(earlier / ".git", folder / ".git")
    for module in _git_folders(earlier / ".git" / "modules"):
        new = folder / module.relative_to(earlier)
        url = git.text("config", "--file", str(module / "config"), "remote.origin.url")
        git.run("init", "--quiet", "--bare", str(new))
        git.run("config", "--file", str(new / "config"), "core.bare", "false")
        git.run("config", "--file", str(new / "config"), "remote.origin.url", url)
        _move_objects(module, new)
    _write_files(git, commit, subdir, folder)
    if _has_submodules(folder, subdir):
        git.run(*_UPDATE_SUBMODULES, "--no-fetch", "--", subdir or ".", cwd=folder)
    for repository in _repositories(git, folder):
        lfs.copy_from(earlier, git, repository, folder)
        _tidy(git, repository)


def add_tag(name: str, folder: Path) -> None:
    """Put an annotated tag on the checkout's commit, for `git describe`.

    It is made from the name and the commit alone, because upstream's tag can move or change its
    kind while the key stays the same. _fetch.sh makes the very same tag.
    """
    git = git_process.neutral()
    date = git.text("log", "-1", "--format=%ct", cwd=folder)
    tagger = git.with_variables(
        GIT_COMMITTER_NAME="imagebuild",
        GIT_COMMITTER_EMAIL="imagebuild@invalid",
        GIT_COMMITTER_DATE=f"@{date} +0000",
    )
    tagger.run("tag", "--annotate", f"--message={name}", "--", name, cwd=folder)


def remote_of(source: GitRef) -> str:
    """Return the URL or the absolute path that git fetches the source from."""
    return str(source.local.resolve()) if source.local else source.url


def start(source: GitRef, folder: Path) -> None:
    """Make an empty repository whose origin is the source."""
    git = git_process.neutral()
    git.run("init", "--quiet", str(folder))
    git.run("remote", "add", "origin", "--", remote_of(source), cwd=folder)


def fetch_history(git: Git, folder: Path, *options: str) -> None:
    """Fetch every branch and tag of the repository's origin."""
    # With a filter and a server of plain files, git would start one fetch inside another forever.
    direct = git.with_variables(GIT_NO_LAZY_FETCH="1")
    direct.run("fetch", "--quiet", *options, "origin", *_EVERY_REF, cwd=folder)


def commit_in(git: Git, folder: Path, source: GitRef, commit: str) -> str:
    """Return the full id of a commit that was fetched into `folder`, or raise SourceError."""
    try:
        return git.text("rev-parse", "--verify", f"{commit}^{{commit}}", cwd=folder)
    except SourceError:
        raise SourceError(
            f"{without_secrets(source.url)} has no commit {commit}",
            remedy="If its history was rewritten, choose another commit, or update the lock.",
        ) from None


def _write_files(git: Git, commit: str, subdir: str | None, folder: Path) -> None:
    if subdir:
        git.run("sparse-checkout", "set", "--cone", subdir, cwd=folder)
    git.run("checkout", "--quiet", "--force", "--detach", commit, cwd=folder)
    # Git can exit with 0 though it could not read a file's object.
    missing = git.run("diff-files", "--name-only", "--diff-filter=D", cwd=folder).splitlines()
    if missing:
        raise SourceError(f"git could not check out {os.fsdecode(missing[0])}")


def _has_submodules(folder: Path, subdir: str | None) -> bool:
    return (folder / ".gitmodules").exists() and (folder / (subdir or ".")).exists()


def _fetch_submodules(git: Git, source: GitRef, subdir: str | None, folder: Path) -> None:
    # Git forbids submodules at local paths. Allow them only if the source itself is local.
    is_local = source.local or source.url.startswith("file:")
    allowed = ["-c", "protocol.file.allow=always"] if is_local else []
    update = [*allowed, *_UPDATE_SUBMODULES]
    try:
        git.run(*update, "--depth=1", "--", subdir or ".", cwd=folder)
    except SourceError:
        git.run("submodule", "foreach", "--recursive", "git fetch --unshallow || :", cwd=folder)
        git.run(*update, "--", subdir or ".", cwd=folder)


def _repositories(git: Git, folder: Path) -> Iterator[Path]:
    """Yield the checkout's own folder, and then that of each submodule at any depth."""
    yield folder
    for entry in git.run("ls-files", "--stage", "-z", cwd=folder).split(b"\0"):
        if entry.startswith(b"160000 "):  # the mode of a submodule
            submodule = folder / os.fsdecode(entry.partition(b"\t")[2])
            if (submodule / ".git").exists():
                yield from _repositories(git, submodule)


def _git_folders(root: Path) -> list[Path]:
    return sorted(each.parent for each in root.rglob("HEAD") if each.with_name("objects").is_dir())


def _move_objects(earlier: Path, new: Path) -> None:
    if not (earlier / "objects").is_dir():
        raise SourceError("the stored checkout has no git objects")
    shutil.rmtree(new / "objects")
    (earlier / "objects").rename(new / "objects")
    with suppress(FileNotFoundError):
        (earlier / "shallow").rename(new / "shallow")


def _tidy(git: Git, repository: Path) -> None:
    """Remove credentials, and the refs and history that vary with the server and the day."""
    commit = git.text("rev-parse", "HEAD", cwd=repository)
    git.run("update-ref", "--no-deref", "HEAD", commit, cwd=repository)
    deletions = git.run("for-each-ref", "--format=delete %(refname)", cwd=repository)
    git.run("update-ref", "--no-deref", "--stdin", cwd=repository, stdin=deletions)

    git_dir = Path(git.text("rev-parse", "--absolute-git-dir", cwd=repository))
    (git_dir / "shallow").write_text(f"{commit}\n")
    (git_dir / "FETCH_HEAD").unlink(missing_ok=True)
    for name in ("logs", "lfs", "hooks"):
        shutil.rmtree(git_dir / name, ignore_errors=True)
    config = git_dir / "config"
    config.write_bytes(os.fsencode(without_credentials(os.fsdecode(config.read_bytes()))))
