"""Following a source through a Dockerfile, from where it is unpacked to its last use."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from imagebuild.importing.reading.actions import Action, is_within
from imagebuild.importing.recognising import building, effects, fetching, trees
from imagebuild.importing.recognising.building import BuildCommand
from imagebuild.importing.recognising.trees import Tree
from imagebuild.recipe.layout import SHARED_FOLDERS

_CHANGES_PACKAGES = re.compile(
    r"\b(apt|dpkg|gdebi|rpm|yum|dnf|zypper|checkinstall|amdgpu-install)\b"
)
_MOUNT_OF_INPUTS = re.compile(r"--mount=(?!.*type=(cache|tmpfs|ssh))")


def follow(
    start: Action, rest: Sequence[Action], scripts: Collection[str], taken: Collection[Action]
) -> Tree | None:
    """Return the source that `start` fetches, if any. `taken` belong to other components."""
    fetched = trees.fetched_by(start, [action for action in rest if action not in taken])
    if fetched is None:
        return None
    tree, unread = fetched
    follower = _Follower(tree, scripts)
    for action in rest[rest.index(unread[0]) :] if unread else ():
        follower.add(action, is_taken=action in taken)
    return tree


def mounts_inputs(action: Action) -> list[str]:
    return list(filter(_MOUNT_OF_INPUTS.match, action.instruction.flags))


@dataclass
class _Follower:
    """Sorts actions into a tree. Its commands end where anything else may use what they made."""

    tree: Tree
    scripts: Collection[str]
    between: list[Action] = field(default_factory=list)
    """The small commands since the last of its own. They join it if another follows."""
    has_ended: bool = False

    @property
    def has_begun(self) -> bool:
        return bool(self.tree.builds)

    def add(self, action: Action, *, is_taken: bool) -> None:
        tree = self.tree
        if action.keyword not in effects.FILE_KEYWORDS or effects.only_changes_shell(action):
            return
        if tree.builds and action.stage is not tree.builds[0][0].stage:
            self.has_ended = True
        if is_taken:
            tree.later += [action] if any(map(tree.holds, effects.paths_used(action))) else []
            self.has_ended |= self.has_begun
        elif self._uses_tree(action):
            self._use(action)
        else:
            self._pass(action)
        if action.program == "rm":
            tree.is_removed |= _removes(action, tree.root)
            tree.is_archive_removed |= _removes(action, tree.archive.file if tree.archive else None)

    def _uses_tree(self, action: Action) -> bool:
        if any(map(self.tree.holds, effects.paths_used(action))):
            return True
        # A program that import does not know may read the folder that it is started in.
        is_known = effects.is_plain(action) or _CHANGES_PACKAGES.search(action.program)
        is_pip = building.pip_arguments(action) is not None
        return action.keyword == "RUN" and self.tree.holds(action.cwd) and not (is_known or is_pip)

    def _pass(self, action: Action) -> None:
        """Take note of an action that does not use the source."""
        if self.has_ended or not self.has_begun:
            return
        if action.words == ("ldconfig",) and not self.between:
            self.tree.commands.append(action)
        elif effects.only_handles_files(action) and not mounts_inputs(action):
            self.between.append(action)
        else:
            self.has_ended = True

    def _use(self, action: Action) -> None:
        tree, git = self.tree, fetching.git(action)
        command = building.parse(action, self.scripts)
        if command and not (tree.holds(command.source) if command.source else tree.builds):
            command = None
        if effects.only_looks(action) or (git and not tree.builds and trees.selects_ref(tree, git)):
            tree.understood.append(action)
        elif action.program == "rm" and not _removes_a_part(tree, action):
            self._remove(action)
        elif self.has_ended or not self._can_join(action, command):
            tree.later.append(action)
            self.has_ended |= self.has_begun
        else:
            self._join(action, command)

    def _can_join(self, action: Action, command: BuildCommand | None) -> bool:
        if action.keyword != "RUN" or (self.has_begun and mounts_inputs(action)):
            return bool(command) and action.instruction is self.tree.start.instruction
        if command:
            return True
        if not action.commands or any(
            _CHANGES_PACKAGES.search(each[0]) for each in action.commands
        ):
            return False
        is_inside = self.tree.holds(action.cwd) or effects.only_handles_files(action)
        return is_inside or not self.has_begun

    def _join(self, action: Action, command: BuildCommand | None) -> None:
        tree = self.tree
        paths = [action.path(word) for word in action.operands]
        if action.program == "mv" and len(paths) == 2 and fnmatchcase(tree.root or "", paths[0]):
            if not tree.commands:
                tree.root = paths[1]
                tree.understood.append(action)
                return
            tree.placed, tree.root = tree.placed or tree.root, paths[1]
        tree.placed = tree.placed or tree.root
        tree.commands += [*self.between, action]
        self.between = []
        if command:
            tree.builds.append((action, command))
            if command.folder and _is_only_for_building(command.folder, tree):
                tree.build_folders.append(command.folder)

    def _remove(self, action: Action) -> None:
        """Take note of an `rm` of the whole source, of its build folder or of its archive."""
        paths = [action.path(word) for word in action.operands]
        if all(self.tree.holds(each) or is_within(each, "/var/lib/apt/lists") for each in paths):
            self.tree.removals.append(action)
        elif not re.search(r" -\w*f| --force", action.text):
            self.tree.later.append(action)


def _removes(action: Action, path: str | None) -> bool:
    return any(fnmatchcase(f"{path}/", f"{action.path(word)}/*") for word in action.operands)


def _removes_a_part(tree: Tree, action: Action) -> bool:
    paths = (action.path(word) for word in action.operands)
    return not tree.is_removed and any(
        is_within(posixpath.dirname(p), tree.root or "") for p in paths
    )


def _is_only_for_building(folder: str, tree: Tree) -> bool:
    return not is_within(tree.root or "", folder) and folder not in (*SHARED_FOLDERS, "/root")
