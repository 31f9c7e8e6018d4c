"""A catalogue component that a Dockerfile builds."""

from collections.abc import Collection
from dataclasses import dataclass, field

from imagebuild.importing.reading.actions import Action, joined
from imagebuild.importing.recognising import effects
from imagebuild.importing.recognising.entries import Entry
from imagebuild.importing.recognising.flags import Flags
from imagebuild.importing.recognising.sources import Source


class NotRecognisedError(Exception):
    """The catalogue's entry would not do what the Dockerfile does. The message says why."""


class KeptError(Exception):
    """A component's commands must be carried over, and so the plan must be made again."""

    def __init__(self, name: str, start: Action, reason: object) -> None:
        super().__init__(f"{name} is kept, because {reason}")
        self.start = start
        """The action that fetches the component."""


@dataclass(eq=False)
class Component:
    source: Source
    start: Action
    """The action that fetches it."""
    end: Action
    """The action after which the image has it."""
    actions: list[Action]
    """The actions that it replaces."""
    flags: Flags = field(default_factory=Flags)
    root: str | None = None
    """Where the Dockerfile has its source."""
    prefix: str | None = None
    shared_prefix: str | None = None
    """Where the Dockerfile installs it, if that folder holds other files too."""
    from_base: list[tuple[Entry, str]] = field(default_factory=list)
    """Each need that the Dockerfile takes from its base, with its path."""
    environment: dict[str, str] = field(default_factory=dict)
    """The variables that its build reads."""
    patches: list[str] = field(default_factory=list)
    """Paths in the build context."""
    edits: list[Action] = field(default_factory=list)
    """The other commands that change its source. They are carried over into `prepare`."""
    copies: list[Action] = field(default_factory=list)
    """Each `COPY --from` that brings its prefix into another stage."""

    def is_present(self, history: Collection[Action]) -> bool:
        """Return whether an image has it after these actions."""
        return any(action in history for action in (self.end, *self.copies))

    @property
    def name(self) -> str:
        return self.source.entry.name

    @property
    def folder(self) -> str:
        """Return where the Dockerfile has the part of the source that is built."""
        return joined(self.root or "/", self.source.keys.get("subdir", "."))

    @property
    def compiles_gpu_code(self) -> bool:
        entry = self.source.entry
        passed = entry.rendered(self.flags.options, (), self.source.release)
        return bool(entry.spec.gpu) or "GPU_TARGETS" in passed

    @property
    def lines(self) -> list[int]:
        """Return the lines of its actions, and of the `cd` and the like in the same RUNs."""
        runs = {id(action.instruction) for action in self.actions}
        stages = {action.stage for action in self.actions}
        beside = (a for stage in stages for a in stage.actions if id(a.instruction) in runs)
        own = (*self.actions, *filter(effects.only_changes_shell, beside))
        return sorted({line for action in own for line in action.lines})
