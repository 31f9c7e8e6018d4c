"""The patches that a Dockerfile copies in and applies to a source."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, before, is_within
from imagebuild.importing.recognising import effects, fetching
from imagebuild.importing.recognising.component import FoundComponent
from imagebuild.importing.recognising.fetching import Arguments


def take(component: FoundComponent, everything: Sequence[Action], context: Path) -> None:
    """Turn a component's first commands into `patches`, where they apply files of the context."""
    while patch := _patch_of(action := component.commands[0], component):
        found = _in_context(patch, action, context)
        if found is None:
            return
        copy, name = found
        component.patches.append(name)
        done = [action, *_only_for(patch, copy, action, everything)]
        component.actions += done
        component.commands = [each for each in component.commands if each not in done]


def _patch_of(action: Action, component: FoundComponent) -> str | None:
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
