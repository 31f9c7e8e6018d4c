"""A catalogue component that a Dockerfile builds."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from imagebuild.importing.reading.actions import Action, is_within
from imagebuild.importing.recognising import effects
from imagebuild.importing.recognising.flags import Flags
from imagebuild.importing.recognising.sources import FoundSource
from imagebuild.recipe.layout import SHARED_FOLDERS

GPU_TARGET = re.compile(r"\bgfx[0-9a-f]{3,4}(?::(?:xnack|sramecc)[+-])*(?![\w-])")
HOLDS_TARGETS = re.compile(r"(?<!SE)ARCH(?!IVE)|TARGET|GFX")
"""Finds the names of the variables from which builds take their GPU targets."""


class NotRecognisedError(Exception):
    """A component would not do what the Dockerfile does. The message says why."""


class KeptError(Exception):
    """A component's commands must be carried over, and so the plan must be made again."""

    def __init__(self, name: str, start: Action, reason: object) -> None:
        super().__init__(f"{name} is kept, because {reason}")
        self.start = start
        """The action that fetches the component."""


@dataclass(eq=False)
class FoundComponent:
    source: FoundSource
    start: Action
    """The action that fetches it."""
    end: Action
    """The action after which the image has it."""
    actions: list[Action]
    """The actions that it replaces."""
    commands: list[Action] = field(default_factory=list)
    """Those that are its build. It has none if its entry installs a vendor's packages instead."""
    builds: list[Action] = field(default_factory=list)
    """Those of `commands` that run a build tool."""
    flags: Flags = field(default_factory=Flags)
    root: str | None = None
    """Where the Dockerfile has its source, with any wildcards."""
    placed: str = ""
    """Where its build puts the source. A relative path starts at the base's WORKDIR."""
    prefix: str | None = None
    """Where it is installed, if that is known."""
    built_in: str | None = None
    """Its build folder, if it is used there and is not installed."""
    left_out: list[str] = field(default_factory=list)
    """The folders of its source and its build, if the image does not get them."""
    missed: list[str] = field(default_factory=list)
    """Those of them that the Dockerfile's image has, and likewise its archive."""
    stand_in: str | None = None
    """An empty file in place of its archive, for a command that removes that."""
    patches: list[str] = field(default_factory=list)
    """Paths in the build context."""
    copies: list[Action] = field(default_factory=list)
    """Each `COPY --from` that brings its prefix into another stage."""

    picks: list[Action] = field(default_factory=list)
    """Each `COPY --from` that takes other paths of its stage. The image then gets only those."""

    def is_present(self, history: Collection[Action]) -> bool:
        """Return whether an image has it after these actions."""
        return any(action in history for action in (self.end, *self.copies))

    def is_built_against(self, other: "FoundComponent") -> bool:
        """Return whether it cannot do without `other`, or its flags ask for that."""
        spec, given = self.source.entry.spec, " ".join(self.flags.given.values())
        is_named = any(names_folder(given, place) for place in other.places)
        return other.name in spec.needs or (is_named and other.name in spec.optional_needs)

    @property
    def name(self) -> str:
        return self.source.entry.name

    @property
    def has_own_prefix(self) -> bool:
        is_in_rocm = re.match(r"/opt/rocm[\d.-]*$", self.prefix or "")
        return self.prefix not in (None, *SHARED_FOLDERS, "/root") and not is_in_rocm

    @property
    def places(self) -> list[str]:
        """Return the folders by whose paths a later command would use it."""
        return [each for each in (self.prefix, self.root, self.built_in) if each]

    @cached_property
    def is_everywhere(self) -> bool:
        """Return whether a later build may find it, or its files, without naming its folders."""
        if not self.commands or not (self.has_own_prefix or (self.built_in and not self.prefix)):
            return True
        first = self.commands.index(self.builds[0])
        others = (each for each in self.commands[first:] if each not in self.builds)
        if not all(map(effects.is_plain, others)):
            return True
        own = [*self.places, *self.left_out]
        written = [
            path
            for action in filter(effects.only_handles_files, self.commands)
            for path in effects.paths_used(action)
        ]
        flags = self.flags.given.items()
        written += (
            value for name, value in flags if re.search(r"(?i)dir$", name) and value[:1] == "/"
        )
        return not all(any(is_within(path, each) for each in own) for path in written)

    @cached_property
    def gpu_targets(self) -> list[str]:
        """Return the targets in its commands, or else in the variables that they get."""
        if not self.commands:
            return []
        in_commands = [text for a in self.commands for text in (a.filled, *a.assignments.values())]
        known = self.end.scope.variables.items()
        is_for_gpus = self.source.entry.spec.gpu
        in_variables = [text for name, text in known if is_for_gpus and HOLDS_TARGETS.search(name)]
        found = (GPU_TARGET.findall(" ".join(each)) for each in (in_commands, in_variables))
        return sorted(set(next(filter(None, found), ())))

    @property
    def lines(self) -> list[int]:
        """Return the lines of its actions, and of the `cd` and the like in the same RUNs."""
        runs = {id(action.instruction) for action in self.actions}
        stages = {action.stage for action in self.actions}
        beside = (a for stage in stages for a in stage.actions if id(a.instruction) in runs)
        own = (*self.actions, *filter(effects.only_changes_shell, beside))
        return sorted({line for action in own for line in action.lines})


def names_folder(text: str, folder: str) -> bool:
    """Return whether a text has the path of a folder, also after -I or -L."""
    return bool(re.search(rf"(?:(?<![\w./-])|(?<=-[IL])){re.escape(folder)}(?![\w.-])", text))
