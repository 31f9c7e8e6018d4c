"""A script to run in a container, and how that ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imagebuild.host.hardware import Access


@dataclass(frozen=True)
class Job:
    script: bytes
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Put in the folder that $FILES names."""
    timeout: float = 300
    as_root: bool = False
    """Otherwise it runs as the image's own user."""
    access: Access | None = None
    with_proxies: bool = False
    """Those of Docker's config, as a build gets them."""


@dataclass(frozen=True)
class Exit:
    status: int | None
    """None if it was stopped at its deadline."""
