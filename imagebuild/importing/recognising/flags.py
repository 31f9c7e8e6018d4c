"""What the flags of a build tell of it: where it installs, and which of the entry's options hold.

The build is run as it was written. These facts only choose its checks and its needs.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from imagebuild.importing.reading.actions import Action
from imagebuild.importing.recognising.building import BuildCommand
from imagebuild.importing.recognising.entries import KnownEntry, same_value, split_flag
from imagebuild.recipe.stack import Option

INSTALL = "install"
"""What `recognise.scripts` gives as the meaning of a flag that makes the script install."""
PACKAGES = "packages"
"""And of one that makes it install system packages."""

_PREFIX_FLAGS = ("--prefix", "-prefix", "-DCMAKE_INSTALL_PREFIX", "-Dprefix", "PREFIX", "prefix")


@dataclass
class Flags:
    given: dict[str, str] = field(default_factory=dict)
    """Each flag's value, with those of upstream's scripts in the words of the entry's own tool."""
    rocm_path: str | None = None
    options: dict[str, Option] = field(default_factory=dict)
    undecided: list[str] = field(default_factory=list)
    """The options that list what is built, where the flags leave that to the build."""

    @property
    def prefix(self) -> str | None:
        stated = (value for name, value in reversed(self.given.items()) if name in _PREFIX_FLAGS)
        return next(stated, None)


def read(entry: KnownEntry, builds: Sequence[tuple[Action, BuildCommand]], release: str) -> Flags:
    given = dict(split_flag(flag) for pair in builds for flag in _translated(entry, *pair))
    needs = (*entry.spec.needs, *entry.spec.optional_needs)
    scripted = entry.flags({}, needs, release)
    paths = (given.get(name, "") for name, value in scripted.items() if value == "$ROCM_PATH")
    rocm_path = next((path for path in paths if re.fullmatch(r"/[^:;]*rocm[^:;]*", path)), None)
    options = dict(_options(entry, given, release))
    undecided = [name for name, value in options.items() if value == ()]
    decided = {name: value for name, value in options.items() if name not in undecided}
    return Flags(given, rocm_path and rocm_path.rstrip("/"), decided, undecided)


def meaning(flag: str, known: Mapping[str, str]) -> list[str] | None:
    """Return what a flag of upstream's script stands for, or None if the entry does not say."""
    name, equals, value = flag.partition("=")
    if name in known:
        return [f"{known[name]}{equals}{value}"] if known[name] else []
    if pattern := next((each for each in known if fnmatchcase(flag, each)), None):
        return known[pattern].split()
    if re.fullmatch(r"-[a-z]{2,}", flag):  # Several short flags, as in -id.
        return [known[f"-{letter}"] for letter in flag[1:] if known.get(f"-{letter}")]
    return None


def _translated(entry: KnownEntry, action: Action, command: BuildCommand) -> Iterator[str]:
    own = {**action.scope.variables, **action.assignments}
    yield from [INSTALL] if command.installs else []
    yield from [f"DESTDIR={own['DESTDIR']}"] if own.get("DESTDIR") else []
    script = entry.spec.recognise.scripts.get(command.tool)
    if script is None:
        yield from command.flags
        return
    yield from script.args
    for flag in (*(f"{name}={own[name]}" for name in script.flags if name in own), *command.flags):
        meant = meaning(flag, script.flags)
        yield from [flag] if meant is None else meant
        # Upstream's own script installs whenever it is given a prefix.
        if meant and meant[0].startswith("--prefix=/"):
            yield INSTALL


def _options(
    entry: KnownEntry, given: Mapping[str, str], release: str
) -> Iterator[tuple[str, Option]]:
    """Yield the options that checks read, so that no check demands what was not asked for."""
    needs = (*entry.spec.needs, *entry.spec.optional_needs)

    def is_asked_for(name: str, with_it: Option, without_it: Option) -> bool:
        on, off = (entry.flags({name: value}, needs, release) for value in (with_it, without_it))
        added = dict(on.items() - off.items())
        return bool(added) and all(_agrees(given.get(flag), added[flag]) for flag in added)

    checks = " ".join(f"{entry.text_of(each)} {each.when}" for each in entry.spec.checks).lower()
    for name, default in entry.defaults.items():
        if not re.search(rf"(option_|{re.escape(entry.name)}\.){name}\b", checks):
            continue
        if isinstance(default, bool):
            yield name, is_asked_for(name, True, False)
        elif isinstance(default, tuple) and f"options.{name}" in entry.script:
            choices = entry.spec.choices.get(name, ())
            yield name, tuple(each for each in choices if is_asked_for(name, (each,), ()))


def _agrees(given: str | None, scripted: str) -> bool:
    if given is None:
        return False
    return same_value(given, scripted) if scripted.isalnum() else not same_value(given, "no")
