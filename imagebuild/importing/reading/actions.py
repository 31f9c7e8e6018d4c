"""What a Dockerfile is read into: stages, each a list of actions."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from imagebuild.importing.reading.variables import Variables
from imagebuild.text.dockerfile import Instruction

BASE_WORKDIR = "."
"""The base's own working directory, which cannot be known without the image."""
DEFAULT_SHELL = ("/bin/sh", "-c")


@dataclass(frozen=True)
class State:
    """What the instructions so far have set."""

    args: Variables = field(default_factory=dict)
    env: Variables = field(default_factory=dict)
    workdir: str = BASE_WORKDIR
    user: str | None = None
    shell: tuple[str, ...] = DEFAULT_SHELL

    @property
    def is_root(self) -> bool:
        """Return whether commands run as root, which is assumed of the base's own user."""
        return self.user in (None, "root", "0", "root:root", "0:0")

    @cached_property
    def variables(self) -> Variables:
        return {**self.args, **self.env}


@dataclass(frozen=True)
class Scope:
    """The shell that runs a command, as the earlier commands of its RUN have left it."""

    shell: tuple[str, ...] = DEFAULT_SHELL
    cwd: str = BASE_WORKDIR
    variables: Variables = field(default_factory=dict)
    exported: frozenset[str] = frozenset()
    setup: tuple[str, ...] = ()
    """The `set`, `export` and `source` commands and the assignments so far."""
    number: int = 0
    """Tells a subshell from the shell around it."""


@dataclass(frozen=True, eq=False)
class Action:
    """One instruction, one variable of an ENV, or one statement of a RUN."""

    instruction: Instruction
    stage: "StageActions"
    state: State
    lines: tuple[int, ...]
    text: str
    """As it was written."""
    words: tuple[str, ...] = ()
    """With variables expanded, and without `sudo`. A statement that is no command has none."""
    filled: str = ""
    """The text with its variables filled in."""
    flags: Mapping[str, str] = field(default_factory=dict)
    reads: tuple["StageActions", ...] = ()
    """The stages that it copies or mounts from."""

    scope: Scope = field(default_factory=Scope)
    separator: str = ";"
    assignments: Variables = field(default_factory=dict)
    """The variables that are set for this command alone."""
    piped_to: tuple[tuple[str, ...], ...] = ()
    inside: tuple[tuple[str, ...], ...] = ()
    """The commands within a statement that is none itself, such as a loop."""
    outputs: tuple[str, ...] = ()
    """The files that its output is redirected to."""
    script: str = ""
    """The whole script of its RUN."""
    run_by: tuple[str, ...] = DEFAULT_SHELL
    """The shell that runs that script."""

    @property
    def keyword(self) -> str:
        return self.instruction.keyword

    @property
    def program(self) -> str:
        """Return the name of the program that a command runs, or an empty string."""
        return posixpath.basename(self.words[0]) if self.keyword == "RUN" and self.words else ""

    @property
    def commands(self) -> list[tuple[str, ...]]:
        """Return the words of each command that it runs, as far as they are known."""
        return [words for words in (self.words, *self.piped_to, *self.inside) if words]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-")]

    @property
    def cwd(self) -> str:
        return absolute(self.scope.cwd if self.keyword == "RUN" else self.state.workdir)

    def path(self, word: str) -> str:
        """Return the absolute path that `word` means here."""
        return joined(self.cwd, word)

    def paths_named(self) -> list[str]:
        """Return the absolute paths that its text holds, also inside flags and quotes."""
        text = " ".join((*self.words, self.filled.replace('"', "")))
        found = re.findall(r"(?:(?<![\w./*+-])|(?<=-[ILCSB]))/[\w./*+@-]+", text)
        return [absolute(path) for path in found]


@dataclass(eq=False)
class StageActions:
    name: str
    """The name after AS, or else the stage's number."""
    line: int
    image: str
    """The image that its first ancestor starts from."""
    platform: str | None = None
    parent: "StageActions | None" = None
    state: State = field(default_factory=State)
    """The state after its last instruction."""
    actions: list[Action] = field(default_factory=list, repr=False)
    triggers: list[Instruction] = field(default_factory=list, repr=False)

    @cached_property
    def lineage(self) -> list["StageActions"]:
        """Return its ancestors, the furthest first, and then itself."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def history(self) -> list[Action]:
        return [action for stage in self.lineage for action in stage.actions]


def before(action: Action) -> list[Action]:
    """Return the actions that have run on the image when `action` starts."""
    history = action.stage.history
    return history[: history.index(action)]


def joined(folder: str, path: str) -> str:
    return posixpath.normpath(re.sub("/+", "/", posixpath.join(folder, path)))


def absolute(path: str) -> str:
    """Return an absolute path, taking the base's working directory to be the root."""
    return joined("/", path)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
