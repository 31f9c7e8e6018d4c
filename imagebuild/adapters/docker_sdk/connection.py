"""Reaching the engine, telling its faults, and breaking off its streams."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
import requests
import urllib3
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env

from imagebuild.adapters import http
from imagebuild.errors import EngineError, Interrupted

# A registry may think for minutes before it accepts a large image, and the engine says nothing.
SILENCE = 3600
FAULTS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)


class Client(docker.APIClient):
    def __init__(self, **options: Any) -> None:
        self.cancelled = threading.Event()
        self._stoppers: set[Callable[[], object]] = set()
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

    def _stream_helper(self, response: requests.Response, decode: bool = False) -> Iterator[Any]:
        """Only shutting down a stream's socket makes the engine stop the work behind it."""

        def stop() -> None:
            raw = self._get_raw_response_socket(response)  # type: ignore[attr-defined]
            getattr(raw, "_sock", raw).shutdown(socket.SHUT_RDWR)

        with response, self.stoppable(stop):
            yield from super()._stream_helper(response, decode)  # type: ignore[misc]

    def _set_auth_headers(self, headers: dict[str, str]) -> None:
        """A step starts from local images, so no credential helper, broken or not, is asked."""


def connect() -> Client:
    host = os.environ.get("DOCKER_HOST") or "the default socket"
    try:
        options = _endpoint()
        host = options.get("base_url", host)
        client = Client(**options, timeout=30, max_pool_size=32, use_ssh_client=True)
    except (*FAULTS, OSError) as error:
        raise EngineError(
            f"no Docker engine answers at {host}: {explain(error)}",
            remedy="Start Docker, check that you may use its socket, or set DOCKER_HOST.",
        ) from error
    client.timeout = SILENCE
    return client


def explain(error: BaseException) -> str:
    return str(error.explanation) if isinstance(error, APIError) else http.cause(error)


def is_remote() -> bool:
    try:
        url = str(_endpoint().get("base_url", ""))
    except (*FAULTS, EngineError):  # `connect` will say so
        return False
    return url.startswith(("tcp:", "http:", "https:", "ssh:")) and not http.is_loopback(url)


def _endpoint() -> dict[str, Any]:
    """The engine that the docker CLI would use."""
    options: dict[str, Any] = dict(kwargs_from_env())
    if "base_url" in options:
        return options
    name = os.environ.get("DOCKER_CONTEXT") or None
    if name and ContextAPI.get_context(name) is None:
        raise EngineError(f"there is no Docker context '{name}'", where="DOCKER_CONTEXT")
    return options | ContextAPI.kwargs_from_context(name)
