"""What a check needs of the host that runs it."""

from typing import Literal, get_args

Tier = Literal["static", "cpu", "gpu", "fabric"]
TIERS: tuple[Tier, ...] = get_args(Tier)
"""The least demanding first."""
