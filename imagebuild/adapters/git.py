"""Git repositories, through the user's own git: its credentials, proxies and rewrites apply."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from imagebuild.adapters.retrying import Transient
from imagebuild.errors import SourceError, UsageError, suggestion
from imagebuild.model.source import GitRef, without_credentials, without_secrets

_NETWORK_FAULT = re.compile(
    r"Could not resolve|Failed to connect|Couldn't connect|Connection (reset|refused|timed out)"
    r"|timed out|early EOF|RPC failed|unexpected disconnect|Empty reply|error: (408|429|50[0234])"
)
# What decides a checkout's bytes is the repository, never this machine.
_SETTINGS = ("core.autocrlf=false", "core.eol=lf", "core.hooksPath=/dev/null", "gc.auto=0",
             "init.templateDir=", "maintenance.auto=false", "http.lowSpeedLimit=1",
             "http.lowSpeedTime=120")  # fmt: skip
# Set when imagebuild runs from a hook, and meant for that repository.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_EVERY_REF = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")


def run(
    *arguments: str, cwd: Path | None = None, timeout: float | None = None, **variables: str
) -> bytes:
    """Git's output. Raises SourceError, or Transient for a network fault."""
    command = ["git", *(word for each in _SETTINGS for word in ("-c", each)), *arguments]
    env = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_REPOSITORY}
    env |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **variables}
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except FileNotFoundError:
        raise SourceError("git is not installed", remedy="Install it.") from None
    except subprocess.TimeoutExpired:
        raise Transient(SourceError("git got no answer in time")) from None
    if done.returncode:
        said = without_secrets(done.stderr.decode(errors="replace")).strip().splitlines()
        gist = next((line for line in said if line.startswith(("fatal", "error"))), "it failed")
        error = SourceError(
            f"git: {gist.split(': ', 1)[-1]}", details=said[:12] if said[1:] else ()
        )
        raise Transient(error) if _NETWORK_FAULT.search("\n".join(said)) else error
    return done.stdout


def refs(source: GitRef, *patterns: str, timeout: float = 120) -> dict[str, str]:
    """Commits by full ref name. An annotated tag gives the commit that it names."""
    listed = run("ls-remote", "--", _remote(source), *patterns, timeout=timeout)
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


def check_out(source: GitRef, commit: str, subdir: str | None, folder: Path) -> None:
    """A shallow checkout with its submodules. It keeps .git, which builds stamp versions from."""
    shutil.rmtree(folder, ignore_errors=True)
    _start(source, folder)
    partial = ["--filter=blob:none"] if subdir else []
    if subdir:
        run("sparse-checkout", "set", "--cone", subdir, cwd=folder)
    try:
        run("fetch", "--quiet", "--no-tags", "--depth=1", *partial, "origin", commit, cwd=folder)
    except SourceError:  # not every server hands out one commit alone
        run("fetch", "--quiet", *partial, "origin", *_EVERY_REF, cwd=folder)
        _commit_in(folder, source, commit)
    run("checkout", "--quiet", "--force", "--detach", commit, cwd=folder)

    # Git keeps a remote repository from naming paths of this machine as its submodules.
    is_local = source.local or source.url.startswith("file:")
    update = ["-c", "protocol.file.allow=always"] if is_local else []
    update += ["submodule", "--quiet", "update", "--init", "--recursive", "--force"]
    if (folder / ".gitmodules").exists() and (folder / (subdir or ".")).exists():
        try:
            run(*update, "--depth=1", "--", subdir or ".", cwd=folder)
        except SourceError:
            run("submodule", "foreach", "--recursive", "git fetch --unshallow || :", cwd=folder)
            run(*update, "--", subdir or ".", cwd=folder)
    _forget_credentials(folder / ".git")


def _remote(source: GitRef) -> str:
    return str(source.local.resolve()) if source.local else source.url


def _start(source: GitRef, folder: Path) -> None:
    run("init", "--quiet", str(folder))
    run("remote", "add", "origin", "--", _remote(source), cwd=folder)


def _expand(source: GitRef) -> str:
    """No server looks up a short commit id, so this fetches the history, without its files."""
    with tempfile.TemporaryDirectory() as name:
        _start(source, Path(name))
        run("fetch", "--quiet", "--filter=tree:0", "origin", *_EVERY_REF, cwd=Path(name))
        return _commit_in(Path(name), source, source.ref)


def _commit_in(folder: Path, source: GitRef, commit: str) -> str:
    try:
        return run("rev-parse", "--verify", f"{commit}^{{commit}}", cwd=folder).decode().strip()
    except SourceError:
        raise SourceError(
            f"{without_secrets(source.url)} has no commit {commit}",
            remedy="If its history was rewritten, choose a commit that it has, or update the lock.",
        ) from None


def _forget_credentials(git_folder: Path) -> None:
    for head in list(git_folder.rglob("HEAD")):
        config = head.with_name("config")
        if config.is_file():
            shutil.rmtree(head.with_name("logs"), ignore_errors=True)
            head.with_name("FETCH_HEAD").unlink(missing_ok=True)
            config.write_text(without_credentials(config.read_text()))


def _ask(folder: Path, *arguments: str) -> str:
    """Of the repository around `folder`; or, if that is not there, around this directory."""
    return os.fsdecode(run(*arguments, cwd=folder if folder.is_dir() else None).strip())
