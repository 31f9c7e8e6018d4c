"""Requests to one OCI registry: HTTP or HTTPS, private CAs, authentication and retries."""

import base64
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests import PreparedRequest, Response
from requests.utils import resolve_proxies

from imagebuild.errors import RegistryError
from imagebuild.events import Emit
from imagebuild.host import http
from imagebuild.host.retrying import Transient, is_transient, retried
from imagebuild.oci import credentials, refusals
from imagebuild.oci.absence import RefusedRead
from imagebuild.oci.certificates import client_pair, private_cas
from imagebuild.oci.credentials import Action, Credentials
from imagebuild.oci.reference import DOCKER_HUB
from imagebuild.oci.refusals import Refusal

Scopes = tuple[str, ...]


@dataclass(frozen=True)
class Stream:
    """A request body that is too large for memory. Its length avoids chunked encoding."""

    chunks: Iterator[bytes]
    size: int

    def __iter__(self) -> Iterator[bytes]:
        return self.chunks

    def __len__(self) -> int:
        return self.size


Body = bytes | Callable[[], Stream]
"""A request body: bytes, or a function that opens a new stream for each attempt."""

_CONNECTION_LOST = re.compile(r"SSL(EOF|ZeroReturn|Syscall)Error|UNEXPECTED_EOF")
_UNTRUSTED = re.compile(r"CERTIFICATE_VERIFY_FAILED|CertificateError")
_CLIENT_REFUSED = re.compile(
    r"ALERT_(CERTIFICATE_\w+|BAD_CERTIFICATE|UNKNOWN_CA)|PEM lib|KEY_VALUES"
)


class Session:
    """Threads may share one. They then share its connections and its tokens."""

    def __init__(
        self,
        registry: str,
        emit: Emit,
        is_insecure: Callable[[str], bool],
        *,
        is_anonymous: bool = False,
    ) -> None:
        self.registry = registry
        self._is_anonymous = is_anonymous
        self._emit = emit
        self._is_insecure = is_insecure
        self._http = http.session(private_cas(registry))
        self._host = "registry-1.docker.io" if registry == DOCKER_HUB else registry
        is_loopback = http.is_loopback(f"//{registry}")
        self._http.trust_env = not is_loopback  # no proxy, as with the engine
        self._http.cert = None if is_anonymous else client_pair(registry)
        self._proxies: dict[tuple[str, str], Any] = {}
        self._scheme = "http" if is_loopback else "https"
        self._answered_on: str | None = None
        self._verifies = True
        self._authorizations: dict[Scopes, str] = {}
        self._logging_in = threading.Lock()

    def request(
        self,
        method: str,
        url: str,
        scopes: Scopes,
        *,
        accept: Sequence[int] = (),
        headers: Mapping[str, str] | None = None,
        data: Body | None = None,
        stream: bool = False,
    ) -> Response:
        """Return a response that is a success or has a status in `accept`.

        Log in and retry as needed. Raise RegistryError for any other response. A read that accepts
        404 also gets it where the registry refuses what is proved not to exist.
        """
        request = partial(
            self._request, method, url, scopes, headers=headers, data=data, stream=stream
        )
        is_lookup = method in ("GET", "HEAD") and 404 in accept
        response = request(accept=[*accept, 401, 403] if is_lookup else accept)
        if response.ok or response.status_code in accept:
            return response
        if credentials.find(self.registry, "push").for_engine():
            read = RefusedRead(self._request, url, scopes)
            if response.status_code == 401 and read.may_push():
                return request(accept=accept)
            if response.status_code == 403 and read.is_of_missing_tag():
                response.status_code = 404
                return response
        raise self._error_for(response, scopes, _action(scopes))

    def may_read(self, url: str, scopes: Scopes, headers: Mapping[str, str]) -> bool:
        """Tell whether the registry lets this session read what is known to be at `url`."""
        try:
            return self._request("GET", url, scopes, headers=headers).ok
        except Refusal as refusal:
            if refusal.status in (400, 401, 403, 404):  # 400 is nginx's for a missing certificate.
                return False
            raise
        except RegistryError:
            if client_pair(self.registry):  # It has dropped the connection of a stranger.
                return False
            raise

    def _request(
        self,
        method: str,
        url: str,
        scopes: Scopes,
        *,
        accept: Sequence[int] = (),
        headers: Mapping[str, str] | None = None,
        data: Body | None = None,
        stream: bool = False,
    ) -> Response:
        action = _action(scopes)

        def send(scheme: str, method: str = method) -> Response:
            target = urljoin(f"{scheme}://{self._host}/v2/", url)
            is_own_host = urlsplit(target).netloc == self._host
            authorization = self._authorizations.get(scopes) if is_own_host else None
            body = data() if callable(data) else data
            return self._send(
                method, target, authorization, headers=headers, data=body, stream=stream
            )

        def attempt() -> Response:
            known = self._authorizations.get(scopes)
            response = self._send_on_either_scheme(send)
            has_logged_in = False
            while response.status_code == 401 and not has_logged_in:
                with self._logging_in:
                    if self._authorizations.get(scopes) is known:  # Else try another thread's.
                        self._authorize(response, scopes, action)
                        has_logged_in = True
                    known = self._authorizations.get(scopes)
                response = send(self._scheme)
            if response.ok or response.status_code in accept:
                return response
            if method == "HEAD" and response.status_code == 412:
                explained = send(self._scheme, "GET")  # Only a body names the policy.
                response = explained if explained.status_code == 412 else response
            raise self._error_for(response, scopes, action)

        return retried(attempt, self._emit)

    def stream(self, url: str, scopes: Scopes, size: int) -> Stream:
        return Stream(self.request("GET", url, scopes, stream=True).iter_content(1 << 20), size)

    def _send_on_either_scheme(self, send: Callable[[str], Response]) -> Response:
        """Send the request, and switch between HTTP and HTTPS if the registry needs the other."""
        scheme = self._scheme
        try:
            response = send(scheme)
        except (_TlsFailure, Transient) as failure:
            if not self._may_leave(scheme, failure):
                raise
            scheme = "http" if scheme == "https" else "https"
            try:
                response = send(scheme)
            except Transient:
                raise failure from None
        if scheme == "http" and response.status_code == 400:
            explanation = response.content or self._send("GET", response.url, None).content
            if b"HTTPS" in explanation:
                scheme = "https"
                response = send(scheme)
        self._scheme = self._answered_on = scheme
        return response

    def _may_leave(self, scheme: str, failure: Exception) -> bool:
        """Tell whether to try the other scheme. As with the engine, HTTP must be allowed.

        If its name has no port, the other scheme has another, so any failure is a reason to try.
        """
        has_port = re.search(r":\d+$", self._host)
        if self._answered_on == scheme or (has_port and not isinstance(failure, _TlsFailure)):
            return False
        return scheme == "http" or self._is_insecure(self.registry)

    def _send(
        self,
        method: str,
        url: str,
        authorization: str | None,
        *,
        headers: Mapping[str, str] | None = None,
        stream: bool = False,
        **content: Any,
    ) -> Response:
        """Send one request. As with the engine, an insecure registry may have any certificate."""

        def sign(request: PreparedRequest) -> PreparedRequest:
            if authorization:
                request.headers["Authorization"] = authorization
            return request

        # This is twice as quick as Session.request, which reads the environment each time. Like
        # the engine, it sends no cookies, and nothing from ~/.netrc.
        verify = self._verifies
        request = PreparedRequest()
        try:
            all_headers = {**self._http.headers, **(headers or {})}
            request.prepare(method, url, all_headers, auth=sign, **content)
            if (origin := urlsplit(url)[:2]) not in self._proxies:
                self._proxies[origin] = resolve_proxies(request, {}, self._http.trust_env)
            proxies = self._proxies[origin]
            return self._http.send(
                request, timeout=http.TIMEOUT, verify=verify, proxies=proxies, stream=stream
            )
        except requests.RequestException as error:
            if not (verify and _UNTRUSTED.search(str(error)) and self._is_insecure(self.registry)):
                raise self._error_without_response(error) from None
        self._verifies = False
        host = re.escape(urlsplit(url).hostname or "")
        warnings.filterwarnings("ignore", f"Unverified HTTPS request .* '{host}'")
        return self._send(method, url, authorization, headers=headers, stream=stream, **content)

    def _error_without_response(self, error: requests.RequestException) -> Exception:
        is_tls = isinstance(error, requests.exceptions.SSLError)
        if not is_tls or _CONNECTION_LOST.search(str(error)):
            message = f"cannot reach {self.registry}: {http.cause(error)}"
            return Transient(RegistryError(message, remedy="Check its name, and the network."))
        message = f"cannot speak TLS with {self.registry}: {http.cause(error)}"
        folder = f"/etc/docker/certs.d/{self.registry}"
        if _CLIENT_REFUSED.search(str(error)):
            remedy = f"Put a client.cert that it accepts, and a readable client.key, in {folder}."
            return RegistryError(message, remedy=remedy)
        return _TlsFailure(message, remedy=f"For a private CA, put it in {folder}/ca.crt.")

    def _authorize(self, refusal: Response, scopes: Scopes, action: Action) -> None:
        scheme, _, rest = refusal.headers.get("WWW-Authenticate", "").partition(" ")
        account = Credentials() if self._is_anonymous else credentials.find(self.registry, action)
        if scheme.lower() == "bearer":
            pairs = re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,]*))', rest)
            challenge = {name.lower(): quoted or bare for name, quoted, bare in pairs}
            token = self._token(challenge, scopes, account, action)
            self._authorizations[scopes] = f"Bearer {token}"
        elif basic := _basic_authorization(account):
            self._authorizations[scopes] = basic

    def _token(
        self, challenge: Mapping[str, str], scopes: Scopes, account: Credentials, action: Action
    ) -> str:
        realm = challenge.get("realm", "")
        service = challenge.get("service", "")
        if not realm.startswith(("https://", f"{self._scheme}://")):
            raise RegistryError(f"{self.registry} asks for a password to be sent without TLS")
        if account.identity_token:
            form = {"grant_type": "refresh_token", "refresh_token": account.identity_token}
            form |= {"service": service, "scope": " ".join(scopes), "client_id": "imagebuild"}
            response = self._send("POST", realm, None, data=form)
        else:
            query = {"service": service, "scope": scopes}
            response = self._send("GET", realm, _basic_authorization(account), params=query)
        if not response.ok:
            raise self._error_for(response, scopes, action)
        with suppress(ValueError, AttributeError):
            if token := response.json().get("token") or response.json().get("access_token"):
                return str(token)
        raise RegistryError(f"the token service of {self.registry} gave no token")

    def _error_for(self, response: Response, scopes: Scopes, action: Action) -> Exception:
        """Return the exception for a failed response: Transient if a retry may help."""
        explanation = refusals.explanation(response.content) or response.reason
        repository = f"{self.registry}/{scopes[0].split(':')[1]}"
        message = f"cannot {action} {repository}: HTTP {response.status_code}, {explanation}"
        status = response.status_code
        if is_transient(status):
            error = Refusal(message, remedy="Try again later.")
        elif known := refusals.recognised(message):
            error = known
        elif status in (401, 403):
            advice = credentials.find(self.registry, action).advice(self.registry, action)
            error = Refusal(message, remedy=advice)
        else:
            error = Refusal(message)
        error.status = status
        return Transient(error, http.retry_after(response)) if is_transient(status) else error


class _TlsFailure(RegistryError):
    """The TLS handshake failed, for a reason that a retry will not change."""


def _action(scopes: Scopes) -> Action:
    return "push" if any(scope.endswith("push") for scope in scopes) else "pull"


def _basic_authorization(account: Credentials) -> str | None:
    pair = f"{account.username}:{account.password}".encode()
    return f"Basic {base64.b64encode(pair).decode()}" if account.username else None
