"""Choosing a component's prefix, so that its files are where the Dockerfile put them."""

import posixpath
import re
from collections.abc import Sequence

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, absolute, before, is_within
from imagebuild.importing.recognising import effects
from imagebuild.importing.recognising.component import Component, NotRecognisedError
from imagebuild.importing.recognising.packages import is_valid
from imagebuild.importing.recognising.trees import Tree
from imagebuild.recipe.fields import ImagePath
from imagebuild.recipe.layout import SHARED_FOLDERS

_INSTALL_FOLDER = re.compile(r"(--[a-z]+dir|-DCMAKE_INSTALL_\w+DIR)[:=]")
_INSTALLED_FOLDERS = ("bin", "etc", "include", "lib", "lib64", "libexec", "sbin", "share")


def choose(component: Component, tree: Tree, installs: bool, earlier: Sequence[Component]) -> None:
    """Give a component the Dockerfile's prefix, or one of its own if that folder is shared."""
    if component.source.entry.spec.kind == "system":
        return
    component.prefix = wanted = _installed_in(component, tree, installs)
    if not is_valid(ImagePath, wanted):
        raise NotRecognisedError(f"a prefix cannot be {variables.shown(wanted)}")
    others = [action for action in before(component.end) if action not in component.actions]
    component.actions += (each for each in others if _makes_only(each, (wanted, tree.root)))
    component.actions += (each for each in others if _makes_room_for(each, component))
    is_in_use = any(
        effects.may_change(action, wanted) and action.program != "rm"
        for action in others
        if action not in (*component.actions, *tree.edits)
    )
    if is_in_use or _is_shared(wanted, component, earlier):
        _move(component, wanted)


def _installed_in(component: Component, tree: Tree, installs: bool) -> str:
    entry, stated = component.source.entry, component.flags.prefix
    if stated and not variables.is_known(stated):
        raise NotRecognisedError("only a build could tell its prefix")
    # Upstream's own script installs whenever it is given a prefix.
    is_by_script = tree.builds[0][1].tool in entry.spec.recognise.scripts
    if stated and stated.startswith("/") and (installs or is_by_script):
        return absolute(stated)
    if installs and not stated:
        return entry.spec.recognise.prefix
    if entry.imitates_build_tree:
        return component.folder
    raise NotRecognisedError("it is used where it is built, and not installed")


def require_source_not_missed(component: Component, tree: Tree, actions: Sequence[Action]) -> None:
    """Refuse a component if a later command needs its source, which a recipe does not keep."""
    entry = component.source.entry
    used = [(action, path) for action in tree.later for path in effects.paths_used(action)]
    for action in actions:
        if any(tree.start.stage in stage.lineage for stage in action.reads):
            used += ((action, absolute(path)) for path in _paths_read(action))
    for action, path in used:
        is_in_tree = is_within(path, tree.root or "") or tree.holds(path)
        names_prefix = path == component.prefix != action.cwd and not entry.imitates_build_tree
        if is_in_tree and not names_prefix and not is_installed(component, path):
            raise NotRecognisedError(f"line {action.lines[0]} uses its source after the build")


def is_installed(component: Component, path: str) -> bool:
    """Return whether a path that is inside a component's source is in its prefix too."""
    prefixes = [each for each in (component.prefix, component.shared_prefix) if each]
    if component.folder in prefixes:
        has_build = component.source.entry.imitates_build_tree
        folders = (*_INSTALLED_FOLDERS, *(["build"] if has_build else []))
        return any(is_within(path, f"{component.folder}/{folder}") for folder in folders)
    return any(is_within(path, each) and is_within(each, component.folder) for each in prefixes)


def _paths_read(action: Action) -> list[str]:
    if action.keyword != "RUN":
        return [path for path in action.words[:-1] if not _is_whole_prefix(path, action)]
    settings = (each for flag in action.instruction.flags for each in flag.split(","))
    pairs = (variables.expand(each, action.state.variables).partition("=") for each in settings)
    return [value for name, _, value in pairs if name in ("src", "source")]


def _is_whole_prefix(path: str, copy: Action) -> bool:
    """Return whether a COPY puts a folder where it was, as it does to take a whole prefix."""
    return absolute(path) == copy.path(copy.words[-1])


def _makes_only(action: Action, folders: Sequence[str | None]) -> bool:
    paths = [action.path(word) for word in action.operands]
    own = [folder for folder in folders if folder and folder not in SHARED_FOLDERS]
    return action.program == "mkdir" and all(any(is_within(p, f) for f in own) for p in paths)


def _makes_room_for(action: Action, component: Component) -> bool:
    """Return whether a command of the RUN that fetches a source only makes the folder around it."""
    around = [posixpath.dirname(component.root or "/")]
    is_in_run = action.instruction is component.start.instruction
    return (
        is_in_run and action.program == "mkdir" and [*map(action.path, action.operands)] == around
    )


def _is_shared(prefix: str, component: Component, earlier: Sequence[Component]) -> bool:
    rocm = component.flags.rocm_path or "/opt/rocm"
    others = [rocm, *(each.prefix for each in earlier if each.prefix)]
    is_nested = any(is_within(prefix, other) or is_within(other, prefix) for other in others)
    return is_nested or prefix in (*SHARED_FOLDERS, "/root")


def _move(component: Component, shared: str) -> None:
    """Give a component a prefix of its own. Links to its files will be put in the shared one."""
    own = f"/opt/{component.name}"
    if component.source.entry.imitates_build_tree and component.folder.startswith("/opt/"):
        own = component.folder  # So that its `build` folder is still where it was.
    component.prefix = f"{own}-imported" if is_within(shared, own) else own
    component.shared_prefix = shared
    # Flags such as --libdir would send files back to the shared folder, where they are not kept.
    component.flags.args = [arg for arg in component.flags.args if not _INSTALL_FOLDER.match(arg)]
