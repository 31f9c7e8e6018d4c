"""Tiers: what a check needs from the host that runs it."""

from typing import Literal, get_args

Tier = Literal["static", "cpu", "gpu", "fabric"]

TIERS: tuple[Tier, ...] = get_args(Tier)
"""All tiers, the least demanding first."""

SKIPPABLE_TIERS: tuple[Tier, ...] = ("gpu", "fabric")
"""The tiers that need special hardware. A release may skip no others."""
