"""Turning the flags of a build into a component's prefix, options and `args`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from imagebuild.importing.recognising.entries import Entry, same_value, split_flag
from imagebuild.recipe.stack import Option

_PREFIX_FLAGS = ("--prefix", "-prefix", "-DCMAKE_INSTALL_PREFIX", "-Dprefix")
_TARGET_FLAGS = re.compile(r"(-D)?(AMD)?GPU_TARGETS")
_PATH = re.compile(r"\$\{?(PREFIX|ROCM_PATH|\w+_PREFIX|\w+_OUT)\}?(.*)")


@dataclass
class Flags:
    prefix: str | None = None
    rocm_path: str | None = None
    options: dict[str, Option] = field(default_factory=dict)
    args: list[str] = field(default_factory=list)
    """The flags that the entry's script does not pass for itself."""
    elsewhere: dict[str, str] = field(default_factory=dict)
    """The paths at which the flags look for the entry's required needs, by their variables."""
    taken: set[str] = field(default_factory=set)
    """The names of the environment variables that the entry's script sets for itself."""


def sort(
    entry: Entry,
    given: Sequence[str],
    environment: Mapping[str, str],
    needs: Collection[str],
    release: str,
    *,
    has_rocm: bool,
) -> Flags:
    """Sort the flags of a Dockerfile by comparing them with those of the entry's script."""
    pairs = dict(map(split_flag, given))
    found = Flags(options=_options(entry, {**environment, **pairs}, needs, release, has_rocm))
    passed = entry.flags(found.options, needs, release)
    for name, value in environment.items():
        if name in passed and _take(found, value, passed[name]):
            found.taken.add(name)
    for flag in dict.fromkeys(given):
        name, value = split_flag(flag)
        if name in _PREFIX_FLAGS:
            found.prefix = value
        elif _TARGET_FLAGS.fullmatch(name) and entry.spec.gpu:
            continue
        elif name not in passed or not _take(found, value, passed[name]):
            found.args.append(flag)
    return found


def _take(found: Flags, value: str, scripted: str) -> bool:
    """Return whether the script's value for a flag does what the Dockerfile's does."""
    path = _PATH.fullmatch(scripted)
    if path is None:
        return same_value(value, scripted) or bool(re.search(r"GPU_TARGETS|\[[*@]\]", scripted))
    variable, tail = path[1], path[2]
    if not value.rstrip("/").endswith(tail) or value.lower() in ("no", "off", "embedded"):
        return False
    folder = value.rstrip("/").removesuffix(tail) if value.startswith("/") else None
    if variable == "PREFIX" and not tail:
        found.prefix = value
    elif variable == "ROCM_PATH" and folder:
        is_rocm = "rocm" in folder.lower() and not re.search("[:;]", folder)
        found.rocm_path = folder if is_rocm else found.rocm_path
        return is_rocm
    elif folder:
        found.elsewhere[variable] = folder
    return True


def _options(
    entry: Entry, given: Mapping[str, str], needs: Collection[str], release: str, has_rocm: bool
) -> dict[str, Option]:
    """Return the options with which the entry's script passes the most of the `given` flags."""

    def agreement(options: Mapping[str, Option]) -> int:
        passed = entry.flags(options, needs, release)
        shared = given.keys() & passed.keys()
        score = sum("$" in passed[name] or same_value(given[name], passed[name]) for name in shared)
        # With no ROCm in the image, a flag that names it would fail where configure looked in vain.
        return score - (not has_rocm) * sum("ROCM_PATH" in value for value in passed.values())

    chosen: dict[str, Option] = {}
    for name, default in entry.defaults.items():
        for choice in [""] if isinstance(default, bool) else entry.spec.choices.get(name, ()):
            changed = {**chosen, name: _changed(chosen.get(name, default), choice)}
            if agreement(changed) > agreement(chosen):
                chosen = changed
    return chosen


def _changed(value: Option, choice: str) -> Option:
    """Flip a switch, put `choice` into a list or take it out, or replace a text by it."""
    if isinstance(value, bool):
        return not value
    return tuple(sorted({*value} ^ {choice})) if isinstance(value, tuple) else choice
