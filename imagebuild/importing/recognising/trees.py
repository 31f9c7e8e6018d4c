"""A source in a Dockerfile: how it is fetched and unpacked, and which commit it is."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from imagebuild.importing.reading.actions import Action, before, is_within, joined
from imagebuild.importing.recognising import effects, fetching
from imagebuild.importing.recognising.building import BuildCommand
from imagebuild.importing.recognising.fetching import FetchedArchive, GitClone, Unpacking

_GIT_HOUSEKEEPING = ("submodule", "sparse-checkout", "lfs", "clean")


@dataclass(eq=False)
class Tree:
    """A source, and the actions that use it."""

    start: Action
    root: str | None = None
    """The folder that holds the source, once there is one."""
    repository: str | None = None
    ref: str | None = None
    archive: FetchedArchive | None = None
    sha256: str | None = None
    fetched: str | None = None
    """The ref that FETCH_HEAD stands for."""
    placed: str | None = None
    """Where the source is when the first of `commands` runs."""
    is_removed: bool = False
    is_archive_removed: bool = False
    build_folders: list[str] = field(default_factory=list)
    """Where it is built, which may be outside the source."""

    understood: list[Action] = field(default_factory=list)
    """The actions that fetch it, select its commit or only show it."""
    commands: list[Action] = field(default_factory=list)
    """The actions that edit, build and install it, with the small ones between them."""
    builds: list[tuple[Action, BuildCommand]] = field(default_factory=list)
    """Those of `commands` that run a build tool."""
    removals: list[Action] = field(default_factory=list)
    """The actions that remove it or its archive, and nothing else."""
    later: list[Action] = field(default_factory=list)
    """The other actions that use it."""

    @property
    def origin(self) -> str:
        return self.repository or (self.archive.origin if self.archive else "")

    def holds(self, path: str) -> bool:
        """Return whether a path, which may have wildcards, is the archive or in the source."""
        root = None if self.is_removed else self.root
        own = [self.archive.file if self.archive else None, root, *self.build_folders]
        is_narrow = len(posixpath.basename(path).strip("*")) > 1
        return any(
            is_within(path, each) or (is_narrow and fnmatchcase(each, path))
            for each in filter(None, own)
        )


def fetched_by(start: Action, rest: Sequence[Action]) -> tuple[Tree, Sequence[Action]] | None:
    """Return the source that `start` fetches, if any, and those of `rest` after it is unpacked."""
    tree = _fetched_by(start, rest)
    if tree is None:
        return None
    tree.understood.append(start)
    while rest and tree.root is None:
        action, rest = rest[0], rest[1:]
        if _unpacks(tree, action, rest) or _verifies(tree, action):
            tree.understood.append(action)
        elif any(map(tree.holds, effects.paths_used(action))):
            is_idle = effects.only_looks(action)
            (tree.understood if is_idle else tree.later).append(action)
    return tree, rest


def _fetched_by(action: Action, rest: Sequence[Action]) -> Tree | None:
    if git := fetching.git(action):
        operands = git.arguments.operands
        if git.command == "init":
            return Tree(action, joined(git.folder, next(iter(operands), ".")))
        if git.command == "clone" and operands:
            folder = operands[1] if operands[1:] else fetching.repository_name(operands[0])
            ref = git.arguments.get("-b", "--branch", "--revision")
            return Tree(action, joined(git.folder, folder), operands[0], ref)
    if action.keyword == "ADD" and (
        url := re.fullmatch(r"(.+\.git)(?:#([^:]+))?", action.words[0])
    ):
        return Tree(action, action.path(action.words[-1]), url[1], url[2])
    if (unpacking := fetching.unpacking(action)) and (found := _from_context(action, unpacking)):
        archive, copies = found
        return Tree(
            action, _root_after(unpacking, archive, rest), archive=archive, understood=copies
        )
    return _downloaded_by(action, rest)


def _downloaded_by(action: Action, rest: Sequence[Action]) -> Tree | None:
    archive = fetching.archive(action)
    if archive is None:
        return None
    unpacking = None
    tree = Tree(action, archive=archive, sha256=action.flags.get("checksum"))
    if archive.file is None:
        if action.keyword == "ADD":
            unpacking = Unpacking(None, action.path(action.words[-1]))
        elif action.piped_to:
            unpacking = fetching.unpacking(action, action.piped_to[-1])
        tree.root = _root_after(unpacking, archive, rest) if unpacking else None
    return tree


def _from_context(
    action: Action, unpacking: Unpacking
) -> tuple[FetchedArchive, list[Action]] | None:
    """Return an archive that is mounted or copied by a pattern, and the COPY if it does no more."""
    file = unpacking.file or ""
    for source, target in fetching.mounts(action):
        if file and is_within(file, target):
            return FetchedArchive(joined(source, posixpath.relpath(file, target)), file), []
    name = posixpath.basename(file)
    for copy in reversed(before(action)):
        if (single := fetching.archive(copy)) and single.file == file:
            return None  # That is followed from there.
        is_copy = copy.keyword == "COPY" and "from" not in copy.flags
        if is_copy and copy.path(copy.words[-1]) == posixpath.dirname(file):
            for source in copy.words[:-1]:
                if fnmatchcase(name, posixpath.basename(source)):
                    is_alone = len(copy.words) == 2 and posixpath.basename(source)[0] != "*"
                    return FetchedArchive(joined(posixpath.dirname(source), name), file), [
                        copy
                    ] if is_alone else []
    return None


def _unpacks(tree: Tree, action: Action, rest: Sequence[Action]) -> bool:
    unpacking = fetching.unpacking(action)
    if not (unpacking and unpacking.file and tree.archive and tree.holds(unpacking.file)):
        return False
    tree.root = _root_after(unpacking, tree.archive, rest)
    return True


def _verifies(tree: Tree, action: Action) -> bool:
    """Take the checksum from `echo "SUM  FILE" | sha256sum -c`."""
    stated = re.fullmatch(r"echo ([0-9a-f]{64}) +\*?(\S+)", " ".join(action.words))
    if stated and tree.holds(action.path(stated[2])) and "sha256sum" in action.text:
        tree.sha256 = stated[1]
        return True
    return False


def _root_after(unpacking: Unpacking, archive: FetchedArchive, rest: Sequence[Action]) -> str:
    """Return an archive's top folder. Only the commands that enter it show its exact name."""
    if unpacking.strips_top:
        return unpacking.folder
    stem = fetching.stem(archive.origin)
    repository = re.search(r"([^/]+)/(?:archive|tarball)/", archive.origin)
    name = (repository[1] if repository else re.split(r"[-_]v?\d", stem)[0]).lower()
    for action in rest:
        for path in (action.cwd, *effects.paths_used(action)):
            top = posixpath.relpath(path, unpacking.folder).split("/")[0]
            is_archive = re.search(f"{fetching.ARCHIVE_SUFFIX}$", top)
            if re.match(rf"{re.escape(name)}([-_*]|$)", top.lower()) and not is_archive:
                return joined(unpacking.folder, top)
    return joined(unpacking.folder, stem)


def selects_ref(tree: Tree, git: GitClone) -> bool:
    """Follow a git command that decides which commit is built. Return whether it is one."""
    operands = git.arguments.operands
    if git.folder != tree.root:
        return git.command == "submodule" and "--remote" not in git.arguments.options
    match [git.command, *operands]:
        case ["remote", "add", "origin", url] if tree.repository is None:
            tree.repository = url
        case ["fetch", source, ref] if source == "origin" or tree.repository in (None, source):
            tree.repository = tree.repository or source
            tree.fetched = ref
            return ":" not in ref and not ref.removeprefix("refs/").startswith("pull/")
        case ["fetch"] | ["fetch", "origin"] | ["pull"] | ["fetch", "origin", "tag", _]:
            pass
        case ["checkout" | "switch" | "reset", ref] if "--" not in git.arguments.options:
            tree.ref = tree.fetched if ref == "FETCH_HEAD" else ref
        case ["checkout" | "switch"]:
            pass  # As when the ARG that would name a ref is empty.
        case _:
            return git.command in _GIT_HOUSEKEEPING and "--remote" not in git.arguments.options
    return True
