"""A component's `prepare`: what the Dockerfile did for its build, and the catalogue does not."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, is_within
from imagebuild.importing.recognising import effects
from imagebuild.importing.recognising.component import Component
from imagebuild.importing.writing import steps
from imagebuild.importing.writing.lines import described
from imagebuild.importing.writing.pieces import Piece, entering

_SET_FOR_EVERY_BUILD = re.compile(r"(\w+_)?(PREFIX|OUT)|VERSION|JOBS|FILES|ROCM_PATH|GPU_TARGETS")


def script(
    component: Component, prelude: Sequence[Piece], prefixes: Sequence[str], context: Path
) -> str:
    """Return bash for the earlier steps of its stage, its variables, and edits of its source."""
    lines = [f"(\n{steps.script(prelude, context)})"] if prelude else []
    scope = component.end.scope
    for command in scope.setup:
        if re.match(r"(source|\.) ", command):
            filled = variables.shown(variables.fill(command, scope.variables))
            lines.append(f"set +u; {filled}; set -u")
    lines += steps.exports(_environment(component, prefixes))
    for action in component.edits:
        lines += [f"# {described(action.lines)}", _edit(action, component)]
    return "\n".join(lines) + "\n" if lines else ""


def _environment(component: Component, prefixes: Sequence[str]) -> dict[str, str]:
    """Return the variables of a component's build, less what a recipe gives it anyway."""
    values = {
        name: value
        for name, value in component.environment.items()
        if not _SET_FOR_EVERY_BUILD.fullmatch(name)
    }
    for name, folder in (("PATH", "bin"), ("LD_LIBRARY_PATH", "lib")):
        so_far = variables.unknown(f"${{{name}}}")
        given = ("", *(f"{prefix}/{folder}" for prefix in prefixes))
        entries = [entry for entry in values.pop(name, so_far).split(":") if entry not in given]
        if set(entries) - {so_far}:
            values[name] = ":".join(entries if so_far in entries else [*entries, so_far])
    return values


def _edit(action: Action, component: Component) -> str:
    """Return a command that edits a source, which a recipe unpacks in another place."""
    root = component.root or "/"
    folder = action.cwd if is_within(action.cwd, root) else root
    to_root = posixpath.relpath(root, folder)
    moved = re.sub(rf"(?<![\w./-]){re.escape(root)}(?![\w.-])", to_root, action.filled)
    if folder != action.cwd:
        given = (path for words in action.commands for path in effects.paths_given(*words))
        for path in {*given, *action.outputs} - {"."}:
            if not path.startswith("/") and is_within(action.path(path), root):
                word = re.compile(rf"(?<![\w./-]){re.escape(path)}(?![\w./-])")
                moved = posixpath.relpath(action.path(path), root).join(word.split(moved))

    if moved != action.filled:
        commands = [variables.shown(moved)]
    else:
        known = action.scope.variables
        named = sorted(variables.names_in(action.text) & known.keys())
        commands = [*steps.exports({name: known[name] for name in named}), action.text]
    if folder != component.folder:
        commands.insert(0, entering(posixpath.relpath(folder, component.folder)))
    return commands[0] if len(commands) == 1 else f"({'; '.join(commands)})"
