"""Whether a checkout of the project is older than a commit, which it may never have seen."""

import re
import tempfile
from pathlib import Path

from imagebuild.errors import SourceError
from imagebuild.host.retrying import Transient
from imagebuild.sources import git, git_process

_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_FETCH_TIMEOUT = 60


def is_behind(folder: Path, commit: str) -> bool:
    """Tell whether the HEAD of the repository that holds `folder` is an ancestor of `commit`.

    A commit is not its own ancestor. If the checkout's history is too short to tell, its origin is
    asked, and the checkout is left as it is. Raise SourceError if that cannot tell either.
    """
    head = git.head(folder)
    if head is None or not _COMMIT.fullmatch(commit):
        return False
    top = git.top_of(folder)
    if _leads_to(commit, head, top):
        return False
    if _leads_to(head, commit, top):
        return True
    is_shallow = git.run("rev-parse", "--is-shallow-repository", cwd=top).strip() == b"true"
    if _leads_to(commit, commit, top) and not is_shallow:
        return False  # It is on another branch.
    with tempfile.TemporaryDirectory() as scratch:
        _fetch_from_origin(top, commit, Path(scratch))
        return _leads_to(head, commit, Path(scratch))


def has_reverted_since(folder: Path, commit: str) -> bool:
    """Tell whether a file was changed after `commit`, an ancestor of HEAD, and changed back."""
    if not (_COMMIT.fullmatch(commit) and _leads_to(commit, "HEAD", folder)):
        return False

    def files(*arguments: str) -> set[bytes]:
        return set(git.run(*arguments, "--name-only", "--no-renames", "--", cwd=folder).split())

    return not files("log", "--format=", f"{commit}..HEAD") <= files("diff", commit, "HEAD")


def _leads_to(earlier: str, later: str, repository: Path) -> bool:
    """Tell whether the repository has both commits, and `earlier` is in the history of `later`."""
    try:
        arguments = ("merge-base", "--is-ancestor", earlier, later)
        git.run(*arguments, cwd=repository, GIT_NO_LAZY_FETCH="1")
    except SourceError:
        return False
    return True


def _fetch_from_origin(top: Path, commit: str, scratch: Path) -> None:
    """Fetch the commit's history, without its files, into a new repository."""
    url = git_process.as_configured().text("remote", "get-url", "origin", cwd=top)
    with git_process.with_access(top) as access:
        access.run("init", "--quiet", "--bare", str(scratch))
        # A URL may hold a token, so it stays off the command line. It may be relative to `top`.
        direct = access.with_variables(GIT_NO_LAZY_FETCH="1", GIT_DIR=str(scratch), ORIGIN=url)
        fetch = ("fetch", "--quiet", "--no-tags", "--filter=tree:0", "origin", commit)
        try:
            direct.run(
                "--config-env=remote.origin.url=ORIGIN", *fetch, cwd=top, timeout=_FETCH_TIMEOUT
            )
        except Transient as fault:
            raise fault.error from None
