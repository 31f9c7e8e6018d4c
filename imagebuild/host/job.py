"""A script to run in a container, and its exit status."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imagebuild.errors import EngineError
from imagebuild.host.content import Content
from imagebuild.host.hardware import Access

NO_DEADLINE = 7 * 24 * 3600


@dataclass(frozen=True)
class Job:
    script: bytes
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Content] = field(default_factory=dict)
    """Files for the script, by name. It finds them in the folder $FILES."""
    timeout: float = 300
    as_root: bool = False
    """Whether to run as root instead of the image's own user."""
    access: Access | None = None
    with_proxies: bool = False
    """Whether to set the proxy variables from Docker's config, as a build does."""
    needs_network: bool = True
    user: str | None = None
    """The UID:GID to run as, if that is neither root nor the image's own user."""


@dataclass(frozen=True)
class Exit:
    status: int | None
    """The exit status, or None if the job was stopped at its deadline."""


class SiteFault(EngineError):
    """The scheduler or a node failed to run a job. That says nothing about the image."""
