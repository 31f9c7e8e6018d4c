"""The parts of a Dockerfile that are carried over as they were."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import (
    Action,
    StageActions,
    State,
    absolute,
    before,
    is_within,
)
from imagebuild.importing.reading.commands import MOVES, SETUP
from imagebuild.importing.recognising import effects
from imagebuild.importing.recognising.component import FoundComponent

_IN_EVERY_BASE = re.compile(r"/(opt|tmp|root|home|srv|var/tmp|usr(/local)?(/src)?)?")
_SEPARATORS = {"&&": " && \\\n    ", ";": "; \\\n    "}
_NEEDS_APT_LISTS = re.compile(r"\bapt(-get)?\s[^;&|]*\b(install|upgrade|build-dep|download)\b")
_UPDATES_APT_LISTS = re.compile(r"\bapt(-get)?\s[^;&|]*\bupdate\b")


@dataclass(frozen=True, eq=False)
class Piece:
    """An instruction, or consecutive commands of a RUN whose other commands were recognised."""

    actions: tuple[Action, ...]
    is_whole: bool = True
    repairs: tuple[str, ...] = ()
    """Commands to run first, for what it relied on in lines that are now gone."""
    anywhere: frozenset[Action] = frozenset()
    """Its commands that ran inside a component's source, and have no use for it."""

    @property
    def first(self) -> Action:
        return self.actions[0]

    @property
    def keyword(self) -> str:
        return self.first.keyword

    @property
    def state(self) -> State:
        return self.first.state

    @property
    def lines(self) -> list[int]:
        if self.is_whole:
            return list(self.first.instruction.line_numbers)
        return sorted({line for action in self.actions for line in action.lines})

    def reads(self, variable: str) -> bool:
        return any(effects.reads(each, variable) for each in self.actions)

    @property
    def changes_files(self) -> bool:
        return self.keyword in effects.FILE_KEYWORDS

    @property
    def script(self) -> str:
        """Return the shell commands of a RUN, to be started in its WORKDIR."""
        repairs = "".join(f"{command}; " for command in self.repairs)
        if self.is_whole:
            return repairs + self.first.script
        parts = [repairs, *(f"{command}; " for command in self.first.scope.setup)]
        folder = self.state.workdir
        for index, action in enumerate(each for each in self.actions if each.program not in MOVES):
            parts.append(_SEPARATORS[action.separator] if index else "")
            if action.scope.cwd != folder and action not in self.anywhere:
                is_absolute = action.scope.cwd.startswith("/")
                step = (
                    action.scope.cwd if is_absolute else posixpath.relpath(action.scope.cwd, folder)
                )
                parts.append(f"{entering(step)} && ")
                folder = action.scope.cwd
            parts.append(action.text)
        return "".join(parts)

    @property
    def shell(self) -> tuple[str, ...]:
        """Return the program that runs `script`, with its flags."""
        return self.first.run_by if self.is_whole else self.first.scope.shell


def entering(folder: str) -> str:
    """Return commands that enter a folder, which a line that is now gone may have made."""
    word = shlex.quote(folder)
    return "cd /" if folder == "/" else f"mkdir -p {word} && cd {word}"


def of_stage(
    stage: StageActions, taken: Collection[Action], components: Sequence[FoundComponent]
) -> Iterator[Piece]:
    """Yield what is left of a stage without the actions that were `taken`, in order."""
    for _, grouped in groupby(stage.actions, key=lambda action: id(action.instruction)):
        actions = tuple(grouped)
        if actions[0].keyword != "RUN":
            left = (action for action in actions if action not in taken)
            yield from (Piece((each,), True, _removals(each, components)) for each in left)
        elif not any(action in taken for action in actions):
            yield Piece(actions, True, _repairs(actions, taken, components))
        else:
            for (is_taken, _), span in groupby(actions, key=lambda a: (a in taken, a.scope.number)):
                if not is_taken and (needed := _trimmed(tuple(span))):
                    repairs = _repairs(needed, taken, components)
                    yield Piece(needed, False, repairs, _only_passing(needed, components))


def _removals(copy: Action, components: Sequence[FoundComponent]) -> tuple[str, ...]:
    """Return commands that remove each prefix which a `COPY --from` brings in again.

    The other stage may have deleted files there. Besides, the classic builder fails after a COPY
    that changes nothing.
    """
    if not (copy.reads and copy.state.is_root and len(copy.words) == 2):
        return ()
    folder, history = absolute(copy.words[0]), copy.reads[0].history
    if folder != copy.path(copy.words[1]):
        return ()
    prefixes = (each.prefix for each in components if each.prefix and each.is_present(history))
    doubled = {max(each, folder, key=len) for each in prefixes if _overlap(each, folder)}
    return tuple(f"rm -rf {shlex.quote(each)}" for each in sorted(doubled))


def _overlap(first: str, second: str) -> bool:
    return is_within(first, second) or is_within(second, first)


def _only_passing(
    actions: Sequence[Action], components: Sequence[FoundComponent]
) -> frozenset[Action]:
    roots = [each.root for each in components if each.root]
    return frozenset(
        action
        for action in actions
        for root in roots
        if is_within(action.cwd, root) and not effects.uses(action, root)
    )


def _repairs(
    actions: Sequence[Action], taken: Collection[Action], components: Sequence[FoundComponent]
) -> tuple[str, ...]:
    """Return commands that bring back the apt lists and the folders that `actions` rely on."""
    history = before(actions[0])
    text = "\n".join(action.text for action in actions).replace("\\\n", "")
    had_lists = any(each in taken and _UPDATES_APT_LISTS.search(each.text) for each in history)
    lacks_lists = _NEEDS_APT_LISTS.search(text) and not _UPDATES_APT_LISTS.search(text)
    repairs = ["apt-get update"] if had_lists and lacks_lists else []

    around_sources = [
        posixpath.dirname(each.root) for each in components if each.root and each.start in history
    ]
    entered = [absolute(each.words[0]) for each in history if each.keyword == "WORKDIR"]
    for folder in dict.fromkeys((*around_sources, *(entered if components else ()))):
        is_there = _IN_EVERY_BASE.fullmatch(folder) or is_within(
            absolute(actions[0].state.workdir), folder
        )
        is_removed = any(
            each.program == "rm" and folder in map(each.path, each.operands) for each in history
        )
        is_used = any(is_within(each.cwd, folder) or effects.uses(each, folder) for each in actions)
        if is_used and not is_there and not is_removed and variables.is_known(folder):
            repairs.append(f"mkdir -p {shlex.quote(folder)}")
    return tuple(repairs)


def _trimmed(commands: tuple[Action, ...]) -> tuple[Action, ...]:
    """Return the commands less those at their ends that only served the recognised ones."""
    lasting = [i for i, action in enumerate(commands) if not effects.only_changes_shell(action)]
    kept = commands[lasting[0] : lasting[-1] + 1] if lasting else ()
    # A `source` is part of the setup of the commands that follow it.
    return () if all(action.program in (*MOVES, *SETUP) for action in kept) else kept
