"""Pushing and pulling. The engine reports a failure as text in the stream, and returns normally."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from docker.errors import APIError

from imagebuild.engine import stream_events
from imagebuild.engine.connection import FAULTS, Client, explain
from imagebuild.errors import EngineError, Problem, RegistryError
from imagebuild.events import Emit, Output, Warned
from imagebuild.host.retrying import Transient, retried
from imagebuild.oci import credentials, refusals
from imagebuild.oci.credentials import Action
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import Refusal
from imagebuild.text.excerpt import printable
from imagebuild.text.secrets import without_secrets

_REFUSED = re.compile(r"(?i)unauthorized|denied|authentication required|auth credentials|\b40[13] ")
_TEMPORARY = re.compile(
    r"(?i)\b(408|429|50[0234]) |toomanyrequests|connection (refused|reset)|broken pipe|timeout"
    r"|\bEOF\b|blob upload (unknown|invalid)|closed network connection|server closed"
    r"|does not exist locally|tag does not exist"  # Another run pushed it and removed the name.
)
# The containerd store of Docker 28.1 passes on the registry's own words, and not its status. Any
# of them may stand for a passing fault, except the usual ones for a request that is wrong.
_WITHOUT_STATUS = re.compile(
    r"(?is)error from registry: (?!.*(?:(?:manifest|blob|name) unknown|not known|not found"
    r"|does not exist|invalid|unsupported))"
)
_GHCR_BYTES = 10e9
_GHCR_SECONDS = 600
_LARGE_LAYER = 3e9
"""The size from which a layer needs an uplink of more than 5 MB/s to reach GHCR in time."""


def pull(client: Client, reference: Reference, platform: str, output: Output, emit: Emit) -> None:
    """Pull an image, and retry after a temporary fault."""

    def start(auth: dict[str, str]) -> Iterable[dict[str, Any]]:
        name, target = reference.repository, reference.target
        yield from client.pull(
            name, target, stream=True, decode=True, auth_config=auth, platform=platform
        )

    retried(_Transfer(client, "pull", reference, start, output).attempt, emit)


def push(client: Client, image: str, reference: Reference, output: Output, emit: Emit) -> str:
    """Push an image, retry after a temporary fault, and return its digest."""
    name, tag = reference.repository, reference.target

    def start(auth: dict[str, str]) -> Iterable[dict[str, Any]]:
        client.tag(image, name, tag)
        yield from client.push(name, tag, stream=True, decode=True, auth_config=auth)

    if reference.registry == "ghcr.io":
        _warn_of_ghcr_limits(client, image, reference, emit)
    try:
        digest = retried(_Transfer(client, "push", reference, start, output).attempt, emit)
    finally:
        with suppress(*FAULTS):
            client.remove_image(f"{name}:{tag}")  # This removes only the name.
    if not digest:
        raise RegistryError(f"{reference.registry} gave no digest for {reference}")
    return digest


def _warn_of_ghcr_limits(client: Client, image: str, reference: Reference, emit: Emit) -> None:
    """Only warn: a layer may fit once it is compressed, or may be in the registry already."""
    with client.doing(f"inspect {image}"):
        size = max((layer["Size"] for layer in client.history(image)), default=0)
    if size < _LARGE_LAYER:
        return
    message = (
        f"{reference} has a layer of {size / 1e9:.1f} GB before compression, and GHCR takes"
        " at most 10 GB a layer and 10 minutes an upload"
    )
    remedy = f"It needs up to {min(size, _GHCR_BYTES) / _GHCR_SECONDS / 1e6:.0f} MB/s."
    if size > _GHCR_BYTES:
        remedy += " If it is still too large when compressed, use another registry."
    emit(Warned(Problem(message, remedy=remedy)))


@dataclass
class _Transfer:
    """One push or pull, which remembers between attempts whether it was refused before."""

    client: Client
    action: Action
    reference: Reference
    start: Callable[[dict[str, str]], Iterable[dict[str, Any]]]
    output: Output
    was_refused: bool = False

    def attempt(self) -> str | None:
        """Try the transfer once. Return the digest, if the engine reports one."""
        account = credentials.find(self.reference.registry, self.action)
        digest = None
        failure = None
        moved_bytes = False
        with self.client.doing(f"{self.action} {self.reference}"):
            try:
                for event in self.start(dict(account.for_engine())):
                    failure = failure or stream_events.error(event)
                    digest = stream_events.pushed_digest(event) or digest
                    if stream_events.bytes_moved(event) > 0:
                        moved_bytes = True
                    self.output(stream_events.progress(event) + "\n")
            except APIError as error:
                failure = explain(error)
        if failure is None:
            return digest
        raise self._error(failure, account, moved_bytes=moved_bytes)

    def _error(
        self, failure: str, account: credentials.Credentials, *, moved_bytes: bool
    ) -> Exception:
        message = f"cannot {self.action} {self.reference}: {printable(without_secrets(failure))}"
        if self.action == "pull" and (remedy := self.client.remedy_for(failure)):
            return EngineError(message, remedy=remedy)
        if known := refusals.recognised(message):
            return known
        if _REFUSED.search(failure):
            refusal = Refusal(message, remedy=account.advice(self.reference.registry, self.action))
            # A token can expire during a long transfer, so retry once if any data got through.
            may_have_expired = moved_bytes and not self.was_refused
            self.was_refused = True
            if may_have_expired:
                return Transient(refusal)
            return refusal
        if "HTTP response to HTTPS client" in failure:
            remedy = "List it as insecure: in Docker's daemon.json, or in Podman's registries.conf."
            return RegistryError(message, remedy=remedy)
        if _TEMPORARY.search(failure):
            return Transient(RegistryError(message))
        if _WITHOUT_STATUS.search(failure):
            return Transient(Refusal(message))
        return Refusal(message)
