"""The commands that change a source before it is built: patches, `sed -i` and the like."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, before, is_within
from imagebuild.importing.recognising import building, effects, fetching
from imagebuild.importing.recognising.component import Component, NotRecognisedError
from imagebuild.importing.recognising.fetching import Arguments
from imagebuild.importing.recognising.trees import Tree

_COPYING = ("cp", "mv", "ln", "install", "rsync")


def add(component: Component, tree: Tree, everything: Sequence[Action], context: Path) -> None:
    """Give a component the edits of its source, as patches where the context has their files."""
    for action in tree.edits:
        if action.keyword != "RUN":
            continue
        patch = None if component.edits else _patch_of(action, component)
        if patch and (found := _in_context(patch, action, context)):
            copy, name = found
            component.patches.append(name)
            component.actions += [action, *_only_for(patch, copy, action, everything)]
        elif fetching.unpacking(action) and "tar " in component.source.entry.script:
            component.actions.append(action)  # A bundle's inner archive, which the entry unpacks.
        elif _changes_only(tree, action):
            component.edits.append(action)
            component.actions.append(action)
    if others := [action for action in tree.edits if action not in component.actions]:
        raise NotRecognisedError(f"line {others[0].lines[0]} does more than edit its source")


def _patch_of(action: Action, component: Component) -> str | None:
    """Return the file that a command applies as a recipe would: at the top, with -p1."""
    if action.cwd != component.root or "subdir" in component.source.keys or action.piped_to:
        return None
    arguments = Arguments.parse(action.words[1:], ("-p", "-i"))
    files = [*action.outputs, *filter(None, [arguments.get("-i")])]
    if action.program == "git" and arguments.operands[:1] in (["apply"], ["am"]):
        files += arguments.operands[1:]
    elif action.program != "patch" or arguments.get("-p") != "1" or arguments.operands:
        return None
    is_plain = arguments.options.keys() <= {"-p", "-i", "-v", "--verbose", "-N"}
    return action.path(files[0]) if is_plain and len(files) == 1 else None


def _in_context(path: str, action: Action, context: Path) -> tuple[Action, str] | None:
    """Return the COPY that brought a file into the image, and the file's name in the context."""
    for copy in reversed(before(action)):
        if copy.keyword not in ("COPY", "ADD") or "from" in copy.flags:
            continue
        target = copy.path(copy.words[-1])
        for source in (word.lstrip("/") for word in copy.words[:-1] if variables.is_known(word)):
            name = source
            if (context / source).is_dir() and is_within(path, target):
                name = posixpath.join(source, posixpath.relpath(path, target))
            elif fetching.copied_to(copy, source) != path:
                continue
            if (context / name).is_file():
                return copy, name
    return None


def _only_for(
    patch: str, copy: Action, applies: Action, everything: Sequence[Action]
) -> list[Action]:
    """Return the COPY of a patch and the `rm` after it, unless they serve anything else too."""
    users = [
        each for each in everything if each not in (copy, applies) and effects.uses(each, patch)
    ]
    is_alone = len(copy.words) == 2 and fetching.copied_to(copy, copy.words[0]) == patch
    only_removed = all(each.program == "rm" and len(each.operands) == 1 for each in users)
    return [copy, *users] if is_alone and only_removed else []


def _changes_only(tree: Tree, action: Action) -> bool:
    """Return whether all that a command changes is in the source, which a recipe throws away."""
    last = action.piped_to[-1] if action.piped_to else action.words
    if last[:1] == ("patch",) or last[:2] == ("git", "apply"):
        return True
    if building.generates_configure(action):
        return True
    if action.program not in (*effects.ON_FILES, "echo", "printf"):
        return False
    if action.program in _COPYING:
        return bool(action.operands) and tree.holds(action.path(action.operands[-1]))
    # The pattern of a `sed` may hold paths too, but those are no files that it changes.
    named = [word for word in (*action.operands[1:], *action.outputs) if word.startswith("/")]
    return all(tree.holds(action.path(word)) for word in named)
