"""Taking ENV, LABEL, USER, WORKDIR, ENTRYPOINT and CMD into the recipe.

The recipe's settings apply before the pieces that stay in a Dockerfile. So a setting is taken only
if it would change nothing for those of them that it came after.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from imagebuild.importing.reading import scripts, variables
from imagebuild.importing.reading.actions import Action, StageActions
from imagebuild.importing.recognising import effects
from imagebuild.importing.recognising.packages import is_valid
from imagebuild.importing.writing.pieces import Piece
from imagebuild.recipe import fields, paths

_CHANGES_PROGRAMS = re.compile(
    r"(?i)\w*FLAGS|CC|CXX|HOME|TMPDIR|LD_PRELOAD|\w*_proxy|(PIP|UV|CMAKE|GIT|CONDA)_\w+|PYTHON(HOME|PATH)|(PKG_CONFIG|LIBRARY|ROCM)_PATH"
    r"|VIRTUAL_ENV|\w*_(ARCH|ARCHS|TARGETS)"
)
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")


@dataclass
class Settings:
    env: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    image: dict[str, str | list[str]] = field(default_factory=dict)
    taken: list[Piece] = field(default_factory=list)


def take(remaining: Sequence[Piece], main: Sequence[StageActions]) -> Settings:
    """Return the settings among the pieces that are built on the stack, which are in order."""
    found = Settings()
    left: list[Piece] = []
    last = {piece.keyword: piece for piece in remaining if piece.first.stage in main}
    for piece in remaining:
        action = piece.first
        runs_before = any(each.changes_files for each in left)
        if action.stage not in main or piece.changes_files:
            is_taken = False
        elif piece.keyword in ("USER", "WORKDIR"):
            is_taken = (
                piece is last[piece.keyword] and not runs_before and _take_start(found, action)
            )
        elif piece.keyword == "ENV":
            is_taken = _can_move(action, left) and _take_variable(found, action)
        else:
            is_taken = _take_other(found, action)
        if is_taken:
            found.taken.append(piece)
        else:
            left.append(piece)
    return found


def _depends_on_base(action: Action) -> bool:
    """Return whether an ENV reads a variable, other than its own, that only the base can have."""
    return bool(variables.names_in(action.text) - {action.words[0], *action.state.variables})


def _can_move(action: Action, earlier: Sequence[Piece]) -> bool:
    name, value = action.words
    staying = {each.first.words[0] for each in earlier if each.keyword == "ENV"}
    if _depends_on_base(action) or not staying.isdisjoint({name, *variables.names_in(action.text)}):
        return False
    if any(name in variables.names_in(piece.first.instruction.text) for piece in earlier):
        return False
    if action.state.variables.get(name) == value:
        return True
    is_new = name not in (*action.state.variables, *_SEARCH_PATHS)
    if is_new and not _CHANGES_PROGRAMS.fullmatch(name):
        earlier = [piece for piece in earlier if any(map(_reads_anything, piece.actions))]
    return not any(piece.reads(name) for piece in earlier)


def _reads_anything(action: Action) -> bool:
    """Return whether a command runs a build or a script, to which any variable may matter."""
    is_build = action.keyword == "RUN" and re.search(r"\b(c?make|meson|pip3?)\b", action.text)
    return bool(is_build) or effects.runs_a_script(action)


def _take_variable(found: Settings, action: Action) -> bool:
    name, value = action.words
    own = variables.unknown(f"${{{name}}}")
    entries = value.split(":")
    if any("$" in entry for entry in entries if entry != own):
        return False
    if name in _SEARCH_PATHS and own not in entries:
        return False  # A recipe would put the base's value after it.
    text = paths.as_literal(":".join(f"${name}" if entry == own else entry for entry in entries))
    if not (is_valid(fields.Variable, name) and is_valid(fields.Line, text)):
        return False
    found.env[name] = text
    return True


def _take_start(found: Settings, action: Action) -> bool:
    kind = fields.User if action.keyword == "USER" else fields.Workdir
    if not is_valid(kind, action.words[0]):
        return False
    found.image[action.keyword.lower()] = action.words[0]
    return True


def _take_other(found: Settings, action: Action) -> bool:
    if action.keyword == "LABEL":
        name, value = action.words
        if not (is_valid(fields.Word, name) and is_valid(fields.Line, value)):
            return False
        found.labels[name] = value
    elif action.keyword in ("ENTRYPOINT", "CMD"):
        words = scripts.json_form(action.instruction)
        words = [*action.state.shell, action.text] if words is None else words
        has_own_cmd = any(each.keyword == "CMD" for each in action.stage.actions)
        if action.keyword == "ENTRYPOINT" and not has_own_cmd:
            found.image.pop("cmd", None)  # As Docker drops the CMD of an earlier stage.
        found.image[action.keyword.lower()] = words
    return action.keyword in ("LABEL", "ENTRYPOINT", "CMD")
