"""Where a component's source and files are, and whether the image still needs that source."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, absolute, is_within, joined
from imagebuild.importing.recognising import effects, fetching, flags
from imagebuild.importing.recognising.component import FoundComponent, NotRecognisedError
from imagebuild.importing.recognising.trees import Tree

_COPYING = ("cp", "install", "mv", "rsync")
_POINTS_INTO_SOURCE = re.compile(r"\bln |\bcp -\w*s|pip\S* install.* (-e|--editable)| develop\b")


def place(component: FoundComponent, tree: Tree, actions: Sequence[Action]) -> None:
    """Give a component its folders, and decide which of them the image gets."""
    placed = _without_wildcards(tree.placed or "/", tree)
    root = placed if tree.root == tree.placed else tree.root or "/"
    if not variables.is_known(placed, root):
        raise NotRecognisedError("only a build could tell where its source is")
    is_relative = _is_relative(component, tree)
    component.placed = posixpath.relpath(placed, "/") if is_relative else placed

    installs = flags.INSTALL in component.flags.given
    component.prefix = _prefix(component, tree) if installs else _copied_to(component, tree)
    if not installs and not tree.is_removed:
        first, given = tree.builds[0][1], component.flags.given
        folder = given.get("-B") or next(reversed(tree.build_folders), first.source or root)
        component.built_in = joined(root, folder)

    users = [*_users(component, tree, actions), *_pointers(component, tree, actions)]
    is_all_there_is = not tree.is_removed and not (installs and component.prefix)
    if users or is_all_there_is or component.prefix == root:
        _keep_source(component, tree, users)
    else:
        _leave_out_source(component, tree, root)
    archive = _archive(component, tree)
    if archive and not tree.is_archive_removed:
        component.missed.append(archive)


def _leave_out_source(component: FoundComponent, tree: Tree, root: str) -> None:
    component.actions += tree.removals
    outside = [each for each in tree.build_folders if not is_within(each, tree.root or "")]
    start = 0 if component.placed.startswith("/") else 1
    own = (each[start:] for each in (root, *outside) if each != component.prefix)
    component.left_out = list(dict.fromkeys(own))
    component.missed += [] if tree.is_removed else component.left_out
    if any(_names_archive(tree, action) for action in component.commands):
        component.stand_in = _archive(component, tree)


def _without_wildcards(root: str, tree: Tree) -> str:
    """Return an archive's top folder, for which the Dockerfile may only have a pattern."""
    usual = joined(posixpath.dirname(root), fetching.stem(tree.origin))
    return usual if fnmatchcase(usual, root) else root.replace("*", "")


def _is_relative(component: FoundComponent, tree: Tree) -> bool:
    """Return whether the source is put under the base's WORKDIR, which import cannot know."""
    runs = [action for action in component.actions if action.keyword == "RUN"]
    is_named = any(is_within(path, tree.placed or "") for a in runs for path in a.paths_named())
    inside = [a.scope.cwd for a in component.commands if is_within(a.cwd, tree.placed or "")]
    start = inside[0] if inside else component.commands[0].scope.cwd
    return not start.startswith("/") and (bool(inside) or not is_named)


def _prefix(component: FoundComponent, tree: Tree) -> str | None:
    stated = component.flags.prefix
    if "DESTDIR" in component.flags.given or not variables.is_known(stated or ""):
        return None
    if stated is None:
        return component.source.entry.spec.recognise.prefix
    return tree.builds[0][0].path(stated) if stated else None


def _copied_to(component: FoundComponent, tree: Tree) -> str | None:
    """Return the prefix into which commands copy what was built, in place of an install."""
    after = component.commands[component.commands.index(tree.builds[-1][0]) :]
    for action in (each for each in after if each.program in _COPYING and each.operands):
        options = fetching.Arguments.parse(action.words[1:], ("-t", "--target-directory", "-m"))
        target = action.path(options.get("-t", "--target-directory") or action.operands[-1])
        if variables.is_known(target) and not is_within(target, tree.root or ""):
            is_subfolder = posixpath.basename(target) in ("bin", "lib", "lib64")
            return posixpath.dirname(target) if is_subfolder else None
    return None


def _is_source(path: str, component: FoundComponent, tree: Tree) -> bool:
    """Return whether a path is in a source or a build folder, and not in a prefix inside that."""
    prefix = component.prefix or "\0"
    folders = [each for each in (tree.root or "", *tree.build_folders) if is_within(path, each)]
    return bool(folders) and not (is_within(prefix, folders[0]) and is_within(path, prefix))


def _users(component: FoundComponent, tree: Tree, actions: Sequence[Action]) -> Iterator[Action]:
    """Yield the later commands that need the source, also from another stage."""
    for action in actions[actions.index(component.end) + 1 :]:
        paths = [*effects.paths_used(action), action.cwd] if action in tree.later else []
        if any(tree.start.stage in stage.lineage for stage in action.reads):
            paths += map(
                absolute, action.words[:-1] if action.keyword != "RUN" else [tree.root or ""]
            )
        has_archive = action in tree.later and _names_archive(tree, action)
        if has_archive or any(_is_source(path, component, tree) for path in paths):
            yield action


def _pointers(component: FoundComponent, tree: Tree, actions: Sequence[Action]) -> Iterator[Action]:
    """Yield the actions that leave a way into the source: a link, a variable, the WORKDIR."""
    if tree.is_removed:
        return
    for action in component.commands:
        is_inside = (_is_source(path, component, tree) for path in effects.paths_used(action))
        if _POINTS_INTO_SOURCE.search(action.text) and any(is_inside):
            yield action
    # Of a source under the base's WORKDIR, only the end of its path is known.
    ending = re.compile(rf"/{re.escape(component.placed)}(?![\w.-])")
    later = actions[actions.index(component.end) + 1 :]
    for action in actions:
        is_later = action in later and action.keyword == "RUN" and action.program != "rm"
        is_other = is_later and action not in component.actions
        is_setting = action.keyword in ("ENV", "CMD", "ENTRYPOINT")
        paths = action.paths_named() if is_setting or is_other else []
        if any(ending.search(path) or _is_source(path, component, tree) for path in paths):
            yield action
    if _is_source(absolute(actions[-1].stage.state.workdir), component, tree):
        yield actions[-1]


def _keep_source(component: FoundComponent, tree: Tree, users: Sequence[Action]) -> None:
    if users and "*" in (tree.root or ""):
        raise NotRecognisedError(f"line {users[0].lines[0]} uses its source, by a pattern")
    only_archive = [each for each in tree.removals if _names_archive(tree, each, only=True)]
    component.actions += only_archive
    naming = [
        action
        for action in (*component.commands, *tree.later, *tree.removals)
        if action not in only_archive and _names_archive(tree, action)
    ]
    if other := next((each for each in naming if each.program != "rm"), None):
        raise NotRecognisedError(f"line {other.lines[0]} uses its archive")
    if naming:
        component.stand_in = _archive(component, tree)


def _names_archive(tree: Tree, action: Action, *, only: bool = False) -> bool:
    file = tree.archive.file if tree.archive else None
    paths = [action.path(word) for word in action.operands]
    return bool(file) and ({*paths} == {file} if only else file in paths)


def _archive(component: FoundComponent, tree: Tree) -> str | None:
    """Return where the Dockerfile saves the archive, if it does."""
    file = tree.archive.file if tree.archive else None
    is_relative = not (tree.start.scope.cwd.startswith("/") or tree.start.paths_named())
    return file[1:] if file and is_relative and not component.placed.startswith("/") else file
