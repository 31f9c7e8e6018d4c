"""Listing and comparing GPU targets, such as `gfx942` and `gfx942:xnack-`."""

import re
from collections.abc import Iterable

from imagebuild.recipe.spec import RuleSpec

UNKNOWN_TARGET_RULE = "unknown-target"

_FEATURES = re.compile(r"(:(xnack|sramecc)[+-])+$")


def known(rules: Iterable[RuleSpec]) -> frozenset[str]:
    """Return every target that ROCm supports, from the catalogue's `unknown-target` rule."""
    lists = (rule.when["gpu_targets"] for rule in rules if rule.name == UNKNOWN_TARGET_RULE)
    return frozenset(re.findall(r"\w+", " ".join(lists)))


def without_features(target: str) -> str:
    """Strip the feature flags from a target: `gfx942:xnack-` becomes `gfx942`."""
    return _FEATURES.sub("", target)


def agree(first: str, second: str) -> bool:
    """Return whether two targets name the same GPU and have no conflicting feature flags."""
    if without_features(first) != without_features(second):
        return False
    flags = {*first.split(":")[1:], *second.split(":")[1:]}
    features = {flag[:-1] for flag in flags}  # `xnack+` and `xnack-` are one feature
    return len(flags) == len(features)
