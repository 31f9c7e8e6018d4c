"""Choosing how a step is built, from facts about the engine and the step."""

from dataclasses import dataclass
from typing import Literal

from docker.utils import version_gte

from imagebuild.engine.builders import buildkit, podman
from imagebuild.engine.types import Route
from imagebuild.errors import EngineError, UsageError

Builder = Literal["buildkit", "classic", "buildx", "sdk"]
"""The values of --builder. `sdk` is the older name of `classic`."""

_FIRST_API_WITH_MOUNTS = "1.41"
_FIRST_API_WITH_MANIFESTS = "1.48"
_FIRST_API_WITH_CONTEXTS_ON_CONTAINERD = "1.48"
"""On the containerd store, an older BuildKit cannot read a context that is sent with the request.

Docker 27.5 has the fix, but shares its API version with releases that do not. This is Docker 28's.
"""


@dataclass(frozen=True)
class EngineTraits:
    """What an engine has, and what the user has asked of it."""

    api_version: str
    has_classic_store: bool = True
    is_podman: bool = False
    refused: frozenset[Route] = frozenset()
    """The builders that it has turned out not to have."""
    builder: Builder | None = None
    network: str | None = None

    @property
    def buildkit_reads_contexts(self) -> bool:
        is_mended = version_gte(self.api_version, _FIRST_API_WITH_CONTEXTS_ON_CONTAINERD)
        return self.has_classic_store or is_mended

    @property
    def names_manifests(self) -> bool:
        """Whether it has the containerd store, and says which manifest each image has there."""
        is_new = version_gte(self.api_version, _FIRST_API_WITH_MANIFESTS)
        return is_new and not (self.has_classic_store or self.is_podman)


@dataclass(frozen=True)
class StepTraits:
    """What a step needs of a builder. The default is a plain compile."""

    can_be_appended: bool = False
    is_users_dockerfile: bool = False
    may_write_to_volume: bool = False
    """Whether a user's Dockerfile does. The classic builder drops what is written there."""
    session_reason: str | None = None
    """Why it needs what only `docker buildx` offers: secrets, or a user's BuildKit syntax."""

    @property
    def buildkit_reason(self) -> str | None:
        """Why the classic builder cannot build it, or None if it can."""
        for_volume = "the recipe's Dockerfile may write to a VOLUME"
        return self.session_reason or (for_volume if self.may_write_to_volume else None)


def choose(engine: EngineTraits, step: StepTraits) -> Route:
    """Return the quickest route that can build the step. Raise an error if the options allow none.

    A builder that the engine has refused is chosen again only if --builder leaves no other.
    """
    if engine.is_podman:
        podman.require_support(engine.builder, engine.network)
        return "podman"
    if engine.builder in ("classic", "sdk"):
        if step.buildkit_reason:
            message = f"{step.buildkit_reason}, and so needs BuildKit"
            raise UsageError(message, remedy="Leave out --builder.")
        return "classic"
    if engine.builder == "buildkit":
        _require_buildkit(engine)
    if engine.builder != "buildx":
        if step.can_be_appended and (engine.has_classic_store or engine.names_manifests):
            return "append"
        suits_buildkit = step.may_write_to_volume or not step.is_users_dockerfile
        if suits_buildkit and not step.session_reason and _has_buildkit(engine):
            return "buildkit"
        if not step.buildkit_reason and "classic" not in engine.refused:
            return "classic"
    buildkit.network_mode(engine.network)
    return "buildx"


def _has_buildkit(engine: EngineTraits) -> bool:
    """Tell whether BuildKit can be used without a session, or has been asked for."""
    return engine.builder == "buildkit" or (
        "buildkit" not in engine.refused
        and engine.network in buildkit.NETWORK_MODES
        and version_gte(engine.api_version, _FIRST_API_WITH_MOUNTS)
        and engine.buildkit_reads_contexts
    )


def _require_buildkit(engine: EngineTraits) -> None:
    buildkit.network_mode(engine.network)
    if not engine.buildkit_reads_contexts:
        raise EngineError(
            "on the containerd image store, --builder buildkit needs Docker 28 or later",
            remedy="Leave out --builder, or use --builder buildx.",
        )
