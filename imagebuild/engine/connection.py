"""Reaching the engine, telling its faults, and breaking off its streams."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import docker
import requests
import urllib3
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env

from imagebuild.engine import ssh, stream_events
from imagebuild.errors import EngineError, Interrupted
from imagebuild.host import http

# A registry may think for minutes before it accepts a large image, and the engine says nothing.
SILENCE = 3600
FAULTS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)
_CONNECTIONS = 32


class Client(docker.APIClient):
    def __init__(self, **options: Any) -> None:
        self.cancelled = threading.Event()
        self._stoppers: set[Callable[[], object]] = set()
        self._patience = threading.local()
        super().__init__(**options)

    def cancel(self) -> None:
        self.cancelled.set()
        for stop in list(self._stoppers):
            with suppress(*FAULTS, OSError, AttributeError):  # it has just ended
                stop()

    def require_running(self) -> None:
        if self.cancelled.is_set():
            raise Interrupted("interrupted")

    @contextmanager
    def stoppable(self, stop: Callable[[], object]) -> Iterator[None]:
        self._stoppers.add(stop)
        try:
            self.require_running()
            yield
        finally:
            self._stoppers.discard(stop)
        self.require_running()

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        """Turns the SDK's many kinds of failure into EngineError."""
        try:
            yield
        except FAULTS as error:
            self.require_running()
            raise EngineError(f"the Docker engine could not {what}: {explain(error)}") from error

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Limit how long this thread's requests wait for the engine to say anything."""
        earlier = getattr(self._patience, "seconds", None)
        self._patience.seconds = seconds
        try:
            yield
        finally:
            self._patience.seconds = earlier

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        """Left unsaid, the engine's own CA would give way to REQUESTS_CA_BUNDLE."""
        options.setdefault("verify", self.verify)
        options.setdefault("timeout", self.timeout)
        if seconds := getattr(self._patience, "seconds", None):
            options["timeout"] = seconds
        return super().request(*arguments, **options)

    def attached(self, container: str, seconds: float = SILENCE) -> Iterator[bytes]:
        """Give its output from now on, for at most that long after the first read.

        The SDK's own reader polls, and holds back what TLS has decrypted.
        """
        return _frames(self.attach_socket(container), seconds)

    def _stream_helper(self, response: requests.Response, decode: bool = False) -> Iterator[Any]:
        """Only shutting down a stream's socket makes the engine stop the work behind it."""

        def stop() -> None:
            raw = self._get_raw_response_socket(response)  # type: ignore[attr-defined]
            _socket_of(raw).shutdown(socket.SHUT_RDWR)

        with response, self.stoppable(stop):
            yield from super()._stream_helper(response, decode)  # type: ignore[misc]

    def _raise_for_status(self, response: requests.Response) -> None:
        """Podman may refuse with a stream's event as the body, where the SDK wants a `message`."""
        try:
            super()._raise_for_status(response)  # type: ignore[misc]
        except KeyError:
            explanation = stream_events.error(response.json()) or response.text
            raise APIError(response.reason, response, explanation) from None

    def _set_auth_headers(self, headers: dict[str, str]) -> None:
        """A step starts from local images, so no credential helper, broken or not, is asked."""


def connect() -> Client:
    host, tunnel = os.environ.get("DOCKER_HOST") or "the default socket", None
    try:
        options = _endpoint()
        host = options.get("base_url", host)
        if host.startswith("ssh://"):
            tunnel = ssh.Tunnel(host)
            options = {"base_url": f"unix://{tunnel.path}"}
        client = Client(**options, timeout=30, max_pool_size=_CONNECTIONS)
    except (*FAULTS, OSError, ValueError) as error:
        raise EngineError(
            f"no Docker engine answers at {host}: "
            f"{(tunnel and tunnel.complaint()) or explain(error)}",
            remedy="Start Docker, check that you may use its socket, or set DOCKER_HOST.",
        ) from error
    if tunnel:
        client.mount("http+docker://", ssh.OnePool(tunnel.path, max_pool_size=_CONNECTIONS))
    client.timeout = SILENCE
    return client


def explain(error: BaseException) -> str:
    return str(error.explanation) if isinstance(error, APIError) else http.cause(error)


def is_remote() -> bool:
    try:
        url = str(_endpoint().get("base_url", ""))
        return url.startswith(("tcp:", "http:", "https:", "ssh:")) and not http.is_loopback(url)
    except (*FAULTS, EngineError, ValueError):  # `connect` will say so
        return False


def _frames(attached: Any, seconds: float) -> Iterator[bytes]:
    connection = _socket_of(attached)
    deadline = time.monotonic() + seconds
    # If the stream breaks, the wait for the container says what became of it.
    with closing(attached._response), connection.makefile("rb") as stream, suppress(OSError):
        while (seconds_left := deadline - time.monotonic()) > 0:
            connection.settimeout(seconds_left)
            if not (header := stream.read(8)):
                return
            yield stream.read(int.from_bytes(header[4:]))


def _socket_of(raw: Any) -> Any:
    """The SDK gives a TLS socket as it is, and any other inside a file."""
    return getattr(raw, "_sock", raw)


def _endpoint() -> dict[str, Any]:
    """The engine that the docker CLI would use."""
    options: dict[str, Any] = dict(kwargs_from_env())
    if "base_url" in options:
        return options
    name = os.environ.get("DOCKER_CONTEXT") or None
    if name and ContextAPI.get_context(name) is None:
        raise EngineError(f"there is no Docker context '{name}'", where="DOCKER_CONTEXT")
    return options | ContextAPI.kwargs_from_context(name)
