"""Pieces as bash, for a step that runs on the image before a component is built."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import BASE_WORKDIR
from imagebuild.importing.reading.commands import SHELLS
from imagebuild.importing.writing import copies
from imagebuild.importing.writing.lines import described
from imagebuild.importing.writing.pieces import Piece, entering

HIDE_OUR_VARIABLES = "export -n FILES IMAGEBUILD_RUN JOBS OUT VERSION"
"""Scripts get these, and a Makefile would take them for its own."""


@dataclass(eq=False)
class SystemStep:
    """Consecutive pieces that become one `system` component."""

    pieces: list[Piece]

    @property
    def lines(self) -> list[int]:
        return [line for piece in self.pieces for line in piece.lines]

    @property
    def name(self) -> str:
        """Return `line-12`, or `line-12-3` if it begins with the third command of that line."""
        piece = self.pieces[0]
        action = piece.first
        on_line = [each for each in action.stage.actions if each.lines[0] == action.lines[0]]
        position = on_line.index(action)
        return f"line-{piece.lines[0]}" + (f"-{position + 1}" if position else "")

    def can_take(self, piece: Piece, context: Path) -> bool:
        """Return whether one component can hold `piece` too."""
        pieces = (*self.pieces, piece)
        names = [posixpath.basename(path) for each in pieces for path in copies.sources_of(each)]
        is_alone = any(copies.takes_folder(each, context) for each in pieces)
        hides_files = bool(names) and "FILES" in piece.state.variables
        return not is_alone and not hides_files and len(set(names)) == len(names)


def can_run(piece: Piece) -> bool:
    """Return whether a script can do what a piece does."""
    if not variables.is_known(piece.state.workdir):
        return False
    if piece.keyword != "RUN":
        return copies.can_run(piece)
    needs_builder = any(
        not re.search(r"type=(cache|tmpfs)", flag) for flag in piece.first.instruction.flags
    )
    has_user_name = piece.state.is_root or re.fullmatch(r"[a-z_][\w-]*", piece.state.user or "")
    has_shell = posixpath.basename(piece.shell[0]) in SHELLS
    return has_shell and bool(has_user_name) and not needs_builder


def script(pieces: Sequence[Piece], context: Path) -> str:
    """Return bash that does what the pieces do."""
    lines = [HIDE_OUR_VARIABLES]
    exported: dict[str, str] = {}
    folder = None
    for piece in pieces:
        lines.append(f"# {described(piece.lines)}")
        is_placed = piece.keyword != "RUN" and piece.first.words[-1].startswith("/")
        if folder != piece.state.workdir and not is_placed:
            lines += _entering(piece.state.workdir, folder)
            folder = piece.state.workdir
        if piece.keyword != "RUN":
            lines += copies.commands(piece, context)
            continue
        lines += exports(piece, exported)
        lines.append(in_own_shell(piece, piece.script))
    return "\n".join(lines) + "\n"


def exports(piece: Piece, exported: dict[str, str]) -> Iterator[str]:
    """Yield an `export` for each variable that a piece may read, and add it to `exported`."""
    for name, value in piece.state.variables.items():
        is_new = value != exported.get(name, None if name in piece.state.env else "")
        if is_new and piece.reads(name) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            exported[name] = value
            yield f"export {name}={variables.quoted(value)}"


def _entering(folder: str, previous: str | None) -> Iterator[str]:
    """Yield commands that enter a WORKDIR. A relative one starts at the base's own."""
    if folder.startswith("/"):
        yield entering(folder)
        return
    if previous is None:
        yield 'cd "$OLDPWD" # the WORKDIR of the base'
    if (step := posixpath.relpath(folder, previous or BASE_WORKDIR)) != ".":
        yield entering(step)


def in_own_shell(piece: Piece, commands: str) -> str:
    """Return a command that gives a RUN a shell of its own, without this script's strict mode."""
    program = shlex.join(piece.shell)
    if not piece.state.is_root:
        # runuser sets these, and Docker sets only HOME, unless the Dockerfile has that.
        stated = [name for name in ("HOME", "USER", "LOGNAME") if name in piece.state.variables]
        own = "".join(f'{name}="${name}" ' for name in stated)
        user = shlex.quote(piece.state.user or "")
        program = f"/sbin/runuser -u {user} -- env -u USER -u LOGNAME {own}{program}"
    if "'" not in commands:
        return f"{program} '{commands}'"
    return f'{program} "$(cat {copies.heredoc(commands)}\n)"'
