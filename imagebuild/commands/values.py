"""Parsing and checking the values of options."""

import os
import re

from imagebuild.commands.options import Texts, texts
from imagebuild.errors import UsageError, suggestion
from imagebuild.host.home import variable_for
from imagebuild.oci.reference import BY_SHORT_DIGEST, Reference, parse_image
from imagebuild.results.tier import SKIPPABLE_TIERS, TIERS, Tier
from imagebuild.text.secrets import without_secrets

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4}


def at_most_one(**given: object) -> None:
    """Refuse two options that exclude each other."""
    if all(given.values()):
        names = " and ".join(f"--{name}" for name in given)
        raise UsageError(f"{names} cannot be used together; give one, not both")


def tiers(typed: Texts, option: str, known: tuple[Tier, ...] = TIERS) -> tuple[Tier, ...]:
    """Parse the values of `option`, each a tier or a comma-separated list of tiers."""
    names = {name for each in texts(typed) for name in each.split(",")}
    unknown = sorted(names.difference(known))
    if unknown:
        name = unknown[0]
        raise UsageError(f"{option} cannot take '{name}'", remedy=suggestion(name, known))
    return tuple(tier for tier in known if tier in names)


def skippable(typed: Texts) -> tuple[Tier, ...]:
    """Parse the values of --allow-skip."""
    return tiers(typed, "--allow-skip", SKIPPABLE_TIERS)


def size(typed: str) -> int:
    """Parse a size such as 50G into bytes."""
    if found := re.fullmatch(r"(\d{1,19}(?:\.\d+)?) ?([KMGT]?)I?B?", typed.upper()):
        return int(float(found[1]) * _BYTES[found[2]])
    raise UsageError(f"'{typed}' is not a size", remedy="Write it as 4096, 64K, 1M or 50G.")


def percent(typed: str) -> float:
    """Parse a percentage such as 5 or 5%. The command line reports a ValueError itself."""
    value = float(str(typed).removesuffix("%"))
    if not 0 <= value <= 100:
        raise ValueError(typed)
    return value


def seconds(typed: str) -> float:
    """Parse an age such as 30d into seconds."""
    if typed == "0":
        return 0.0
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhdw])", typed.lower()):
        return float(found[1]) * _SECONDS[found[2]]
    raise UsageError(f"'{typed}' is not an age", remedy="Write it as 90m, 12h, 30d or 2w.")


def published_image(typed: str) -> Reference:
    """Parse an image's name. Refuse a recipe's, which Docker would look up on Docker Hub."""
    if "/" in typed and (":" in typed or not typed.lower().endswith((".yaml", ".yml"))):
        return parse_image(typed, None)
    repository = os.environ.get(variable_for("repository")) or "REGISTRY/REPOSITORY"
    advice = "`imagebuild history RECIPE` lists a recipe's releases."
    if re.fullmatch(r"(sha256:)?[0-9a-f]{12,64}", typed):
        advice = BY_SHORT_DIGEST
    raise UsageError(
        without_secrets(f"'{typed}' names no repository, so it is no published image"),
        remedy=without_secrets(f"Write {repository}:TAG. {advice}"),
    )
