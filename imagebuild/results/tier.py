"""Tiers: what a check needs from the host that runs it. No other module decides by their names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Tier = Literal["static", "cpu", "gpu", "fabric"]


@dataclass(frozen=True)
class Traits:
    """How the checks of one tier run, and so when a host has to skip them."""

    in_parallel: bool = False
    """They run beside each other. Otherwise each has the host to itself, after those that do."""
    local_gpus: bool = False
    """They get this host's GPUs, and are skipped if it has none that the image is built for."""
    across_nodes: bool = False
    """Other hosts pull the image and run them. They are skipped without a launcher or registry."""
    skippable: bool = False
    """With --allow-skip, a release may go without them."""


TRAITS: Mapping[Tier, Traits] = {
    "static": Traits(in_parallel=True),
    "cpu": Traits(in_parallel=True),
    "gpu": Traits(local_gpus=True, skippable=True),
    "fabric": Traits(across_nodes=True, skippable=True),
}

TIERS = tuple(TRAITS)
"""All tiers, the least demanding first."""

SKIPPABLE_TIERS = tuple(tier for tier in TIERS if TRAITS[tier].skippable)
GPU_TIERS = tuple(tier for tier in TIERS if TRAITS[tier].local_gpus)
CLUSTER_TIERS = tuple(tier for tier in TIERS if TRAITS[tier].across_nodes)
PARALLEL_TIERS = tuple(tier for tier in TIERS if TRAITS[tier].in_parallel)
