"""A component's `build`: the Dockerfile's own commands, in its folders and with its variables."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from imagebuild.importing.reading.actions import BASE_WORKDIR, Action, absolute, before, is_within
from imagebuild.importing.reading.commands import SETUP
from imagebuild.importing.recognising.component import FoundComponent
from imagebuild.importing.writing import copies, steps
from imagebuild.importing.writing.lines import described
from imagebuild.importing.writing.pieces import Piece, entering

_CHANGES = 'bash "$FILES/changes.sh"'
_DEPENDS_ON_FOLDER = re.compile(r"PWD|\$\((?!nproc)|`|^(source|\.) [^/]")


def script(
    component: FoundComponent, prelude: Sequence[Piece], targets: Sequence[str], context: Path
) -> str:
    """Return bash that builds a component. `prelude` is what its stage did before."""
    lines = ['cd "$OLDPWD" # the WORKDIR of the base']
    if prelude:
        lines.append(f"(\nOLDPWD=$PWD\n{steps.script(prelude, context)})")
    source = shlex.quote(component.placed)
    lines.append(f"{_CHANGES} begin {source}")
    if not component.start.state.is_root and component.start.keyword == "RUN":
        lines.append(f"chown -R {shlex.quote(f'{component.start.state.user}:')} {source}")
    if component.stand_in:
        lines.append(f"install -D /dev/null {shlex.quote(component.stand_in)}")
    body = _with_recipes_targets("\n".join(_runs(component)), targets)
    lines += ["(", steps.HIDE_OUR_VARIABLES, body, ")"]
    for index, copy in enumerate(component.picks):
        paths = (copies.as_pattern(absolute(word)) for word in copy.words[:-1])
        lines.append(f"{_CHANGES} take {index} {' '.join(paths)} # {described(copy.lines)}")
    if not component.picks:
        lines.append(f"{_CHANGES} end{_selection(component)}")
    return "\n".join(lines) + "\n"


def install(component: FoundComponent) -> str:
    """Return bash that puts what was taken from its stage into the image, if anything was."""
    return "".join(
        f"{_CHANGES} put {index} {shlex.quote(copy.words[-1])}\n"
        for index, copy in enumerate(component.picks)
    )


def _runs(component: FoundComponent) -> Iterator[str]:
    exported: dict[str, str] = {}
    for _, group in groupby(component.commands, lambda a: (id(a.instruction), a.scope.number)):
        piece = Piece(tuple(group), is_whole=False)
        yield f"# {described(piece.lines)}"
        yield from steps.exports(piece, exported)
        yield steps.in_own_shell(piece, _commands(piece.actions, component))


def _commands(own: Sequence[Action], component: FoundComponent) -> str:
    """Return some commands of a RUN, with those that set up their shell."""
    last = own[-1]
    in_run = [each for each in (*before(last), last) if each.instruction is last.instruction]
    text, folder, has_begun = "", BASE_WORKDIR, False
    for action in in_run:
        is_setup = action.program in SETUP and action.text in last.scope.setup
        if action not in own and not is_setup:
            continue
        if text:
            text += " &&\n  " if has_begun and action.separator == "&&" else "\n  "
        if action.scope.cwd != folder and (action in own or _DEPENDS_ON_FOLDER.search(action.text)):
            text += f"{_entering(action, folder, component)} &&\n  "
            folder = action.scope.cwd
        text += action.text
        has_begun |= action in own
    return text


def _entering(action: Action, previous: str, component: FoundComponent) -> str:
    folder = action.scope.cwd
    step = folder if folder.startswith("/") else posixpath.relpath(folder, previous)
    if "*" in step:
        return "cd " + "*".join(shlex.quote(part) if part else "" for part in step.split("*"))
    # A WORKDIR makes its folder, and so may a command that the build does not have.
    is_there = is_within(action.cwd, component.root or "") and folder != action.state.workdir
    return f"cd {shlex.quote(step)}" if is_there or action.cwd == component.root else entering(step)


def _with_recipes_targets(body: str, targets: Sequence[str]) -> str:
    """Take the targets from `gpu_targets` where the commands list just those, so that it counts."""
    for separator in ";, " if targets else "":
        listed = re.escape(separator.join(targets))
        pattern = rf"""(?i)((?:targets?|(?<!-)archs?|gfx)[= ])(["']?){listed}\2(?=[\s']|$)"""
        changed, count = re.subn(pattern, r'\1"$recipe_targets"', body)
        if count:
            value = "GPU_TARGETS" if separator == ";" else f"GPU_TARGETS//;/{separator}"
            return f'export recipe_targets="${{{value}}}"\nunset GPU_TARGETS\n{changed}'
    return body


def _selection(component: FoundComponent) -> str:
    """Return the arguments that leave the source out of the image, but not a prefix inside it."""
    words = [word for folder in component.left_out for word in ("--without", folder)]
    if words and component.prefix and is_within(component.prefix, component.root or ""):
        is_relative = not component.placed.startswith("/")
        words += ["--with", component.prefix[is_relative:]]
    mounts = " ".join(flag for each in component.commands for flag in each.instruction.flags)
    for folder in dict.fromkeys(re.findall(r"\b(?:target|dst|destination)=(/[^,\s]+)", mounts)):
        words += ["--without", folder]
    return f" {shlex.join(words)}" if words else ""
