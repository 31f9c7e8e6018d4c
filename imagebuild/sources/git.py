"""Asking git about a source's refs, and about the project's own repository."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from imagebuild.errors import SourceError, UsageError, suggestion
from imagebuild.sources import checkout, git_process
from imagebuild.sources.git_ref import GitRef
from imagebuild.text.secrets import without_secrets


def run(
    *arguments: str, cwd: Path | None = None, timeout: float | None = None, **variables: str
) -> bytes:
    """Run git with the user's settings. Raise SourceError, or Transient for a network fault."""
    git = git_process.as_configured().with_variables(**variables)
    return git.run(*arguments, cwd=cwd, timeout=timeout)


def refs(source: GitRef, *patterns: str, timeout: float = 120) -> dict[str, str]:
    """Return the remote's commits by full ref name. An annotated tag maps to its commit."""
    with git_process.with_access() as git:
        listed = git.run("ls-remote", "--", checkout.remote_of(source), *patterns, timeout=timeout)
    lines = (line.split("\t") for line in listed.decode(errors="replace").splitlines())
    pairs = sorted((name, commit) for commit, name in lines)
    # TAG^{} sorts after TAG, so an annotated tag's commit replaces the tag object.
    return {name.removesuffix("^{}"): commit for name, commit in pairs}


def resolve(source: GitRef, timeout: float = 120) -> str:
    """Return the full id of the commit that the source's tag, branch or commit names now."""
    if source.kind == "commit":
        return source.stated_pin or _full_commit_id(source)
    prefixes = {"tag": "refs/tags/", "branch": "refs/heads/"}
    prefix = prefixes[source.kind]
    name = source.full_name
    if commit := refs(source, name, f"{name}^{{}}", timeout=timeout).get(name):
        return commit

    known = refs(source, timeout=timeout)
    other_kind = "branch" if source.kind == "tag" else "tag"
    if prefixes[other_kind] + source.ref in known:
        remedy = f"It is a {other_kind}: write `{other_kind}:`."
    else:
        same_kind = [ref.removeprefix(prefix) for ref in known if ref.startswith(prefix)]
        remedy = suggestion(source.ref, same_kind)
    message = f"{without_secrets(source.url)} has no {source.kind} '{source.ref}'"
    raise SourceError(message, remedy=remedy)


def head(folder: Path) -> str | None:
    """Return the HEAD commit of the repository that holds `folder`, or None if there is none."""
    try:
        return _output(folder, "rev-parse", "HEAD")
    except SourceError:
        return None


def top_of(folder: Path) -> Path:
    """Return the top of the working tree that holds `folder`. Raise SourceError if none does."""
    return Path(_output(folder, "rev-parse", "--show-toplevel"))


def fork_point(folder: Path, name: str) -> str:
    """Return the merge base of HEAD and the revision `name`, or `name` if git cannot find one."""
    try:
        return _output(folder, "merge-base", "--end-of-options", name, "HEAD")
    except SourceError:
        return name


def changed_in(folder: Path, name: str) -> set[str]:
    """Return the names directly in `folder` that have changed since the revision `name`."""
    if not folder.is_dir():
        return set()
    with suppress(SourceError):  # The folder is in no repository.
        listed = run(
            "diff", "--name-only", "--relative", "-z", "--end-of-options", name, cwd=folder
        )
        return {os.fsdecode(path).partition("/")[0] for path in listed.split(b"\0") if path}
    return set()


def tracked(top: Path, paths: Iterable[Path]) -> set[Path]:
    """Return those of `paths` that the repository at `top` or one of its submodules tracks."""
    wanted = [f":(literal){path}" for path in paths if path.is_relative_to(top)]
    listed = run("ls-files", "-z", "--recurse-submodules", "--", *wanted, cwd=top)
    return _paths(top, listed) if wanted else set()


def committed(path: Path) -> bytes:
    """Return a file's content at HEAD. It is empty if HEAD has no such file."""
    try:
        return run("cat-file", "blob", f"HEAD:./{path.name}", cwd=path.parent)
    except (SourceError, OSError):
        return b""


def uncommitted(top: Path) -> set[Path]:
    """Return the files and submodules that differ from HEAD, or are new and not ignored."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames")
    listed = run("status", *options, "--ignore-submodules=none", cwd=top, GIT_OPTIONAL_LOCKS="0")
    return {top / os.fsdecode(entry[3:]) for entry in listed.split(b"\0") if entry}


def addable(folder: Path, paths: Iterable[Path]) -> set[Path]:
    """Return the files at or under `paths` whose content `git add` would take as it is.

    That leaves out what git ignores, what is in another repository or in none, and what passes
    through a filter such as git-crypt's. If `folder` is in no repository, it counts as a new one.
    """
    with tempfile.TemporaryDirectory() as scratch:
        try:
            top, repository = top_of(folder), []
        except SourceError as error:
            if "not a git repository" not in str(error):
                raise
            run("init", "--quiet", "--bare", scratch)
            top, repository = folder, [f"--git-dir={scratch}", f"--work-tree={folder}"]
        patterns = [
            f":(literal,attr:{plain}){path}"
            for path in paths
            if path.is_relative_to(top)
            for plain in ("!filter", "-filter", "filter=lfs")
        ]
        if not patterns:
            return set()
        which = ("--cached", "--others", "--exclude-standard")
        return _paths(top, run(*repository, "ls-files", "-z", *which, "--", *patterns, cwd=top))


@contextmanager
def revision(folder: Path, name: str, *, whole: bool) -> Iterator[Callable[[Path], Path]]:
    """Check out `folder`, or the whole repository, at the revision `name` into a temporary folder.

    Yield a function that maps a path in the working tree to the same path in that checkout.
    """
    try:
        top = top_of(folder)
        tree = _output(top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}")
    except SourceError as error:
        remedy = "Check its name. In CI, fetch that branch first."
        raise UsageError(f"cannot read the revision '{name}': {error}", remedy=remedy) from None
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        env = {"GIT_INDEX_FILE": f"{scratch}/.index", "GIT_LFS_SKIP_SMUDGE": "1"}
        part = "." if whole else os.path.relpath(folder.resolve(), top)
        git = git_process.as_configured().with_variables(**env)
        with suppress(SourceError):  # The folder did not exist at that revision.
            git.run(f"--work-tree={root}", "checkout", tree, "--", part, cwd=top)

        def in_checkout(path: Path) -> Path:
            current = path.resolve()
            return root / current.relative_to(top) if current.is_relative_to(top) else path

        yield in_checkout


def _full_commit_id(source: GitRef) -> str:
    """Return the full id of a short commit id. No server looks one up, so fetch the history."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkout.start(source, folder)
        with git_process.with_access(folder) as git:
            checkout.fetch_history(git, folder, "--filter=tree:0")
            return checkout.commit_in(git, folder, source, source.ref)


def _paths(top: Path, listed: bytes) -> set[Path]:
    return {top / os.fsdecode(name) for name in listed.split(b"\0") if name}


def _output(folder: Path, *arguments: str) -> str:
    """Return git's output in `folder`, or in the current directory if `folder` does not exist."""
    return os.fsdecode(run(*arguments, cwd=folder if folder.is_dir() else None).strip())
