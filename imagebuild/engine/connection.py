"""Connecting to the engine, reporting its errors, and cancelling its streams."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import docker
import requests
import urllib3
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env

from imagebuild.engine import ssh, stream_events
from imagebuild.errors import EngineError, Interrupted, UsageError
from imagebuild.host import http

SILENCE = 3600
"""Seconds to wait for a silent engine, unless IMAGEBUILD_ENGINE_TIMEOUT says otherwise.

A registry may take minutes to accept a large image, and the engine sends nothing meanwhile.
"""
FAULTS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)
_CONNECTIONS = 32
_LONGEST_TIMEOUT = 1_000_000


class Client(docker.APIClient):
    """The SDK's client, with cancelling and with a timeout for each thread."""

    def __init__(self, **options: Any) -> None:
        self.cancelled = threading.Event()
        self._on_cancel: set[Callable[[], object]] = set()
        self._by_id: dict[str, Any] = {}
        self._thread_timeout = threading.local()
        super().__init__(**options)

    def cancel(self) -> None:
        """Stop every running stream and container. Their threads raise Interrupted."""
        self.cancelled.set()
        for stop in list(self._on_cancel):
            with suppress(*FAULTS, OSError, AttributeError):  # It has just ended by itself.
                stop()

    def require_running(self) -> None:
        if self.cancelled.is_set():
            raise Interrupted("interrupted")

    @contextmanager
    def stoppable(self, stop: Callable[[], object]) -> Iterator[None]:
        """Have `cancel` call `stop` while the block runs."""
        self._on_cancel.add(stop)
        try:
            self.require_running()
            yield
        finally:
            self._on_cancel.discard(stop)
        self.require_running()

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        """Turn any SDK failure into an EngineError that says the engine could not do `what`."""
        try:
            yield
        except FAULTS as error:
            self.require_running()
            message = f"the Docker engine could not {what}: {explain(error)}"
            raise EngineError(message, remedy=self.remedy_for(message)) from error

    def remedy_for(self, message: str) -> str | None:
        """If the message tells of a full disk, return a remedy that names the engine's folder."""
        if "no space left on device" in message.lower():
            with suppress(*FAULTS):
                folder = self.info()["DockerRootDir"]
                return f"Free some space in the engine's {folder}; `imagebuild gc` can help."
        return None

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Set the timeout of this thread's requests while the block runs."""
        earlier = getattr(self._thread_timeout, "seconds", None)
        self._thread_timeout.seconds = seconds
        try:
            yield
        finally:
            self._thread_timeout.seconds = earlier

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        """Send a request with this thread's timeout and the engine's own CA.

        Unless `verify` is passed, requests prefers REQUESTS_CA_BUNDLE to that CA.
        """
        options.setdefault("verify", self.verify)
        options.setdefault("timeout", self.timeout)
        if seconds := getattr(self._thread_timeout, "seconds", None):
            options["timeout"] = seconds
        return super().request(*arguments, **options)

    def name_image(self, image: str, name: str) -> None:
        """Give an image a name of the form REPOSITORY:TAG."""
        repository, _, tag = name.rpartition(":")
        self.tag(image, repository, tag)

    def inspect_now(self, image: str) -> Any:
        """Describe an image, and remember that for `inspect_once`."""
        found = self.inspect_image(image)
        if found.get("Os"):  # Otherwise a part of it is missing, and may yet be pulled.
            self._by_id[found["Id"]] = found
        return found

    def inspect_once(self, image: str) -> Any:
        """Describe an image. For an id, its names may be out of date, but nothing else changes."""
        return self._by_id.get(image) or self.inspect_now(image)

    def inspect_with_manifests(self, image: str) -> Any:
        """Describe an image, and each manifest of its index. The SDK cannot ask for those."""
        url = self._url("/images/{0}/json", image)  # type: ignore[attr-defined]
        response = self.get(url, params={"manifests": "1"})
        self._raise_for_status(response)
        return response.json()

    def post_build(self, parameters: Mapping[str, Any], context: Iterator[bytes]) -> Iterator[Any]:
        """Start a build and return its events. The SDK's `build` cannot ask for BuildKit."""
        url = self._url("/build")  # type: ignore[attr-defined]
        headers = {"Content-Type": "application/tar"}
        response = self.post(
            url, context, params=parameters, headers=headers, stream=True, timeout=None
        )
        self._raise_for_status(response)
        return self._stream_helper(response, decode=True)

    @contextmanager
    def download(self, route: str, name: str, **query: str) -> Iterator[Iterator[bytes]]:
        """Yield the chunks of an archive of the container or image `name`, and then hang up.

        The SDK leaves a reply open that is not read to its end. The engine keeps the container
        locked meanwhile, and no client can remove any image.
        """
        url = self._url(route, name)  # type: ignore[attr-defined]
        headers = {"Accept-Encoding": "identity"}
        with self.get(url, params=query, headers=headers, stream=True, timeout=None) as response:
            self._raise_for_status(response)
            yield response.iter_content(1 << 20)

    def build_cache(self) -> list[Any]:
        """Return the records of BuildKit's cache. The SDK's `df` measures every volume too.

        So does this before Docker 23, which ignores `type`.
        """
        url = self._url("/system/df")  # type: ignore[attr-defined]
        response = self.get(url, params={"type": "build-cache", "verbose": "1"})
        self._raise_for_status(response)
        usage = response.json()
        return list(usage.get("BuildCache") or usage.get("BuildCacheUsage", {}).get("Items") or ())

    def proxy_variables(self) -> dict[str, str]:
        """Return the proxy variables that Docker's config gives to builds."""
        return dict(self._proxy_configs.get_environment())  # type: ignore[attr-defined]

    def attached(self, container: str, seconds: float = SILENCE) -> Iterator[bytes]:
        """Return the container's output from now on. It ends `seconds` after the first read.

        Its input gets nothing, and ends with this connection.
        The SDK's own reader polls the socket, so it misses data that TLS has already decrypted.
        """
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        return _frames(self.attach_socket(container, streams), seconds)

    def _stream_helper(self, response: requests.Response, decode: bool = False) -> Iterator[Any]:
        """Make a stream cancellable. The engine stops its work only if the socket is shut down."""

        def stop() -> None:
            raw = self._get_raw_response_socket(response)  # type: ignore[attr-defined]
            _socket_of(raw).shutdown(socket.SHUT_RDWR)

        with response, self.stoppable(stop):
            yield from super()._stream_helper(response, decode)  # type: ignore[misc]

    def _raise_for_status(self, response: requests.Response) -> None:
        """Also accept Podman's errors, whose body may be a stream event without a `message`."""
        try:
            super()._raise_for_status(response)  # type: ignore[misc]
        except KeyError:
            explanation = stream_events.error(response.json()) or response.text
            raise APIError(response.reason, response, explanation) from None

    def _set_auth_headers(self, headers: dict[str, str]) -> None:
        """Send no credentials with a build. It uses local images, and a helper may be broken."""


def connect() -> Client:
    """Connect to the engine that the docker command would use, or raise EngineError."""
    timeout = _timeout()
    host = os.environ.get("DOCKER_HOST") or "the default socket"
    tunnel = None
    try:
        options = _endpoint()
        host = options.get("base_url", host)
        if host.startswith("ssh://"):
            tunnel = ssh.Tunnel(host)
            options = {"base_url": f"unix://{tunnel.path}"}
        client = Client(**options, timeout=30, max_pool_size=_CONNECTIONS)
    except (*FAULTS, OSError, ValueError) as error:
        ssh_error = tunnel.complaint() if tunnel else ""
        raise EngineError(
            f"no Docker engine answers at {host}: {ssh_error or explain(error)}",
            remedy="Start Docker, check that you may use its socket, or set DOCKER_HOST.",
        ) from error
    if tunnel:
        client.mount("http+docker://", ssh.OnePool(tunnel.path, max_pool_size=_CONNECTIONS))
    client.timeout = timeout
    return client


def explain(error: BaseException) -> str:
    return str(error.explanation) if isinstance(error, APIError) else http.cause(error)


def is_remote() -> bool:
    try:
        url = str(_endpoint().get("base_url", ""))
        return url.startswith(("tcp:", "http:", "https:", "ssh:")) and not http.is_loopback(url)
    except (*FAULTS, EngineError, ValueError):  # `connect` reports these.
        return False


def _timeout() -> int:
    """Return the seconds to wait for a silent engine."""
    text = os.environ.get("IMAGEBUILD_ENGINE_TIMEOUT")
    if not text:
        return SILENCE
    with suppress(ValueError):
        if 1 <= int(text) <= _LONGEST_TIMEOUT:
            return int(text)
    raise UsageError(
        f"IMAGEBUILD_ENGINE_TIMEOUT must be whole seconds, from 1 to {_LONGEST_TIMEOUT}"
    )


def _frames(attached: Any, seconds: float) -> Iterator[bytes]:
    """Yield the content of each frame of an attached stream, until it ends or the time is up."""
    connection = _socket_of(attached)
    deadline = time.monotonic() + seconds
    # If the stream breaks, the caller learns the outcome when it waits for the container.
    with closing(attached._response), connection.makefile("rb") as stream, suppress(OSError):
        while (seconds_left := deadline - time.monotonic()) > 0:
            connection.settimeout(seconds_left)
            if not (header := stream.read(8)):
                return
            yield stream.read(int.from_bytes(header[4:]))


def _socket_of(raw: Any) -> Any:
    """Return the socket itself. The SDK wraps it in a file, unless it is a TLS socket."""
    return getattr(raw, "_sock", raw)


def _endpoint() -> dict[str, Any]:
    """Return the client options for the engine that the docker command would use."""
    options: dict[str, Any] = dict(kwargs_from_env())
    if "base_url" in options:
        return options
    name = os.environ.get("DOCKER_CONTEXT") or None
    if name and ContextAPI.get_context(name) is None:
        raise EngineError(f"there is no Docker context '{name}'", where="DOCKER_CONTEXT")
    return options | ContextAPI.kwargs_from_context(name)
