"""Defaults and parsing for the options that several commands take."""

import re
from collections.abc import Iterable
from pathlib import Path

from imagebuild.errors import UsageError, suggestion
from imagebuild.results.tier import SKIPPABLE_TIERS, TIERS, Tier

RECIPES = Path("recipes")
DOCKERFILES = Path("dockerfiles")
MAX_SKIPS = 16
"""How many commits may fail to build before `bisect` gives up on the ones between them."""

VARIABLES = {
    "builder": "IMAGEBUILD_BUILDER",
    "cache": "IMAGEBUILD_CACHE",
    "evidence": "IMAGEBUILD_EVIDENCE",
    "launcher": "IMAGEBUILD_LAUNCHER",
    "network": "IMAGEBUILD_NETWORK",
    "repository": "IMAGEBUILD_REPOSITORY",
    "source_dir": "IMAGEBUILD_SOURCE_DIR",
}
"""The environment variable that gives each option its default."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4}


def at_most_one(**given: object) -> None:
    """Refuse two options that exclude each other."""
    if all(given.values()):
        names = " and ".join(f"--{name}" for name in given)
        raise UsageError(f"{names} cannot be used together; give one, not both")


def tiers(
    typed: Iterable[str] | None, option: str, known: tuple[Tier, ...] = TIERS
) -> tuple[Tier, ...]:
    """Parse the values of `option`, each a tier or a comma-separated list of tiers."""
    names = {name for each in typed or () for name in each.split(",")}
    unknown = sorted(names.difference(known))
    if unknown:
        name = unknown[0]
        raise UsageError(f"{option} cannot take '{name}'", remedy=suggestion(name, known))
    return tuple(tier for tier in known if tier in names)


def skippable(typed: Iterable[str] | None) -> tuple[Tier, ...]:
    """Parse the values of --allow-skip."""
    return tiers(typed, "--allow-skip", SKIPPABLE_TIERS)


def size(typed: str) -> int:
    """Parse a size such as 50G into bytes."""
    if found := re.fullmatch(r"(\d{1,19}(?:\.\d+)?) ?([KMGT]?)I?B?", typed.upper()):
        return int(float(found[1]) * _BYTES[found[2]])
    raise UsageError(f"'{typed}' is not a size", remedy="Write it as 4096, 64K, 1M or 50G.")


def seconds(typed: str) -> float:
    """Parse an age such as 30d into seconds."""
    if typed == "0":
        return 0.0
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhdw])", typed.lower()):
        return float(found[1]) * _SECONDS[found[2]]
    raise UsageError(f"'{typed}' is not an age", remedy="Write it as 90m, 12h, 30d or 2w.")
