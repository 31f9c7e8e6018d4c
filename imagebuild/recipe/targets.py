"""GPU targets: which exist, and when two spellings mean one GPU."""

import re
from collections.abc import Iterable

from imagebuild.recipe.spec import RuleSpec

UNKNOWN_TARGET_RULE = "unknown-target"

_FEATURES = re.compile(r"(:(xnack|sramecc)[+-])+$")


def known(rules: Iterable[RuleSpec]) -> frozenset[str]:
    """Return the targets that some ROCm has. The catalogue lists them once, in a rule."""
    lists = (rule.when["gpu_targets"] for rule in rules if rule.name == UNKNOWN_TARGET_RULE)
    return frozenset(re.findall(r"\w+", " ".join(lists)))


def without_features(target: str) -> str:
    """Return gfx942 for `gfx942:xnack-`."""
    return _FEATURES.sub("", target)


def agree(first: str, second: str) -> bool:
    """Say whether two targets name one GPU, with no feature on in one and off in the other."""
    if without_features(first) != without_features(second):
        return False
    settings = {*first.split(":")[1:], *second.split(":")[1:]}
    return len(settings) == len({setting[:-1] for setting in settings})
