"""Choosing the builder for a Dockerfile, from --builder and from what the engine has."""

from functools import cached_property
from typing import Literal

from docker.utils import version_gte

from imagebuild.engine import buildkit, buildx, classic_builder, podman
from imagebuild.engine.connection import Client
from imagebuild.engine.types import Build, BuildFailure, NoBuildKit
from imagebuild.errors import UsageError
from imagebuild.events import Output

Builder = Literal["buildkit", "classic", "buildx", "sdk"]
"""The values of --builder. `sdk` is the older name of `classic`."""

_FIRST_API_WITH_MOUNTS = "1.41"
_FIRST_API_WITH_CONTEXTS_ON_CONTAINERD = "1.48"
"""On the containerd store, an older BuildKit cannot read a context that is sent with the request.

Docker 27.5 has the fix, but shares its API version with releases that do not. This is Docker 28's.
"""


class Builders:
    """The builders of one engine. `Engine` describes the methods."""

    def __init__(
        self,
        client: Client,
        chosen: Builder | None,
        network: str | None,
        *,
        is_podman: bool,
        has_classic_store: bool,
    ) -> None:
        self._client = client
        self._chosen = "classic" if chosen == "sdk" else chosen
        self._network = network
        self._is_podman = is_podman
        self._has_classic_store = has_classic_store
        self._has_refused_buildkit = False

    def uses_buildkit(self) -> bool:
        if self._chosen:
            return self._chosen == "buildkit"
        return (
            not (self._is_podman or self._has_refused_buildkit)
            and self._network in buildkit.NETWORK_MODES
            and version_gte(self._client.api_version, _FIRST_API_WITH_MOUNTS)
            and self._buildkit_reads_contexts
        )

    def require(self, buildkit_reason: str | None) -> None:
        if self._is_podman:
            podman.require_support(self._chosen, self._network)
        elif buildkit_reason and self._chosen == "classic":
            message = f"{buildkit_reason}, and so needs BuildKit"
            raise UsageError(message, remedy="Leave out --builder.")
        elif buildkit_reason or self._chosen == "buildx":
            buildx.require_support(self._network, buildkit_reason)
        elif self._chosen == "buildkit":
            buildkit.network_mode(self._network)
            if not self._buildkit_reads_contexts:
                raise NoBuildKit(
                    "on the containerd image store, --builder buildkit needs Docker 28 or later",
                    remedy="Leave out --builder, or use --builder buildx.",
                )

    def build(self, job: Build, output: Output) -> BuildFailure | None:
        if self._is_podman:
            return podman.build(self._client, job, self._network, output)
        if job.on_buildkit:
            self.require(None)
            try:
                return buildkit.build(self._client, job, self._buildkit_network, output)
            except NoBuildKit:
                self._has_refused_buildkit = True
                raise
        if job.needs_buildkit and self._chosen == "classic":
            raise UsageError("this step needs BuildKit", remedy="Leave out --builder.")
        if not job.needs_buildkit and self._chosen != "buildx":
            try:
                return classic_builder.build(self._client, job, self._network, output)
            except classic_builder.Unavailable:
                if self._chosen == "classic":
                    raise
        return buildx.build(self._client, self._buildx_builder, job, self._network, output)

    @property
    def _buildkit_reads_contexts(self) -> bool:
        return self._has_classic_store or version_gte(
            self._client.api_version, _FIRST_API_WITH_CONTEXTS_ON_CONTAINERD
        )

    @cached_property
    def _buildkit_network(self) -> str | None:
        """On an engine without a bridge, BuildKit fails where other containers get no network."""
        if self._network:
            return self._network
        with self._client.doing("list its networks"):
            found = self._client.networks(names=["bridge"])
        return None if any(each["Name"] == "bridge" for each in found) else "none"

    @cached_property
    def _buildx_builder(self) -> str:
        return buildx.engines_builder()
