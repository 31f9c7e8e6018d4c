"""Asking git about a source's refs, and about the project's own repository."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from imagebuild.errors import SourceError, UsageError, suggestion
from imagebuild.recipe.source import GitRef
from imagebuild.sources import checkout, git_process
from imagebuild.sources.checkout import check_out
from imagebuild.text.secrets import without_secrets

__all__ = ["changed_in", "check_out", "fork_point", "head", "refs", "resolve", "revision", "run"]


def run(
    *arguments: str, cwd: Path | None = None, timeout: float | None = None, **variables: str
) -> bytes:
    """Run git with the user's settings. Raise SourceError, or Transient for a network fault."""
    git = git_process.as_configured().with_variables(**variables)
    return git.run(*arguments, cwd=cwd, timeout=timeout)


def refs(source: GitRef, *patterns: str, timeout: float = 120) -> dict[str, str]:
    """Commits by full ref name. An annotated tag gives the commit that it names."""
    with git_process.with_access() as git:
        listed = git.run("ls-remote", "--", checkout.remote_of(source), *patterns, timeout=timeout)
    pairs = sorted(line.split("\t")[::-1] for line in listed.decode(errors="replace").splitlines())
    return {name.removesuffix("^{}"): commit for name, commit in pairs}


def resolve(source: GitRef, timeout: float = 120) -> str:
    """The commit that the source names now."""
    if source.kind == "commit":
        return source.stated_pin or _expand(source)
    folders = {"tag": "refs/tags/", "branch": "refs/heads/"}
    name = folders[source.kind] + source.ref
    if commit := refs(source, name, f"{name}^{{}}", timeout=timeout).get(name):
        return commit
    known = refs(source, timeout=timeout)
    other = next((kind for kind, folder in folders.items() if folder + source.ref in known), None)
    alike = [
        n.removeprefix(folders[source.kind]) for n in known if n.startswith(folders[source.kind])
    ]
    raise SourceError(
        f"{without_secrets(source.url)} has no {source.kind} '{source.ref}'",
        remedy=f"It is a {other}: write `{other}:`." if other else suggestion(source.ref, alike),
    )


def head(folder: Path) -> str | None:
    """The commit that is checked out around `folder`."""
    try:
        return _ask(folder, "rev-parse", "HEAD")
    except SourceError:
        return None


def fork_point(folder: Path, name: str) -> str:
    """Where HEAD left that revision; or, if a shallow clone cannot tell, the revision itself."""
    try:
        return _ask(folder, "merge-base", "--end-of-options", name, "HEAD")
    except SourceError:
        return name


def changed_in(folder: Path, name: str) -> set[str]:
    """The entries of `folder` that differ from that revision."""
    if not folder.is_dir():
        return set()
    with suppress(SourceError):  # it is in no repository
        listed = run(
            "diff", "--name-only", "--relative", "-z", "--end-of-options", name, cwd=folder
        )
        return {os.fsdecode(path).partition("/")[0] for path in listed.split(b"\0") if path}
    return set()


@contextmanager
def revision(folder: Path, name: str, *, whole: bool) -> Iterator[Callable[[Path], Path]]:
    """`folder`, or the whole repository, as it was. It gives where a path of today lies in that."""
    try:
        top = Path(_ask(folder, "rev-parse", "--show-toplevel"))
        tree = _ask(top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}")
    except SourceError as error:
        remedy = "Check its name. In CI, fetch that branch first."
        raise UsageError(f"cannot read the revision '{name}': {error}", remedy=remedy) from None
    with tempfile.TemporaryDirectory() as scratch:
        root, env = (
            Path(scratch),
            {"GIT_INDEX_FILE": f"{scratch}/.index", "GIT_LFS_SKIP_SMUDGE": "1"},
        )
        part = "." if whole else str(folder.resolve())
        with suppress(SourceError):  # the folder was not there yet
            run(
                f"--work-tree={root}",
                "checkout",
                tree,
                "--",
                os.path.relpath(top / part, top),
                cwd=top,
                timeout=None,
                **env,
            )

        def there(path: Path) -> Path:
            now = path.resolve()
            return root / now.relative_to(top) if now.is_relative_to(top) else path

        yield there


def _expand(source: GitRef) -> str:
    """No server looks up a short commit id, so this fetches the history, without its files."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkout.start(source, folder)
        with git_process.with_access(folder) as git:
            checkout.fetch_history(git, folder, "--filter=tree:0")
            return checkout.commit_in(git, folder, source, source.ref)


def _ask(folder: Path, *arguments: str) -> str:
    """Of the repository around `folder`; or, if that is not there, around this directory."""
    return os.fsdecode(run(*arguments, cwd=folder if folder.is_dir() else None).strip())
