"""Whom HTTPS trusts: the system's CAs, as Docker, git and curl do, and those of requests.

truststore would do this, but it loads the CAs again for each connection and shakes hands with one
at a time. That adds over a second to the 32 connections of a `history`.
"""

import os
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context

CONNECTIONS = 32
"""How many connections to one host stay open, and so how many threads can share a session."""

# The OpenSSL of a Python from conda or uv may look in none of these.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Alpine
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # RHEL, Fedora
    "/etc/ssl/ca-bundle.pem",  # SUSE
)


class Adapter(HTTPAdapter):
    """Also trusts `private_cas`. Its connections share one context, since CAs are slow to load."""

    def __init__(self, private_cas: Sequence[Path] = ()) -> None:
        super().__init__(pool_maxsize=CONNECTIONS)
        self._private_cas = private_cas
        self._contexts: dict[object, ssl.SSLContext] = {}
        self._loading = threading.Lock()

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] == "https" and verify:
            return host, {"ssl_context": self._context(verify, cert)}
        return host, pool

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.lower().startswith("https:"):
            options["proxy_ssl_context"] = self._context(True, None)
        return super().proxy_manager_for(proxy, **options)

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """Do nothing: requests would have each new connection load the certificates again."""

    def _context(self, verify: bool | str, client: tuple[str, str] | None) -> ssl.SSLContext:
        with self._loading:
            if (verify, client) not in self._contexts:
                cas = [*self._private_cas, *_system_cas(), _named_cas(verify)]
                try:
                    times = tuple(Path(path).stat().st_mtime_ns for path in (*cas, *(client or ())))
                    self._contexts[verify, client] = _loaded(frozenset(cas), client, times)
                except OSError as error:
                    raise requests.exceptions.SSLError(str(error)) from None
            return self._contexts[verify, client]


def _system_cas() -> Iterator[Path]:
    """Yield the system's bundle and folders, or those of SSL_CERT_FILE and SSL_CERT_DIR."""
    default = ssl.get_default_verify_paths()
    bundles = (os.environ.get("SSL_CERT_FILE"), *_SYSTEM_BUNDLES, default.cafile)
    yield from [Path(path) for path in bundles if path and os.access(path, os.R_OK)][:1]
    folders = os.environ.get("SSL_CERT_DIR", default.openssl_capath).split(os.pathsep)
    yield from (Path(path) for path in folders if os.access(path, os.R_OK))


def _named_cas(verify: bool | str) -> Path:
    named = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    return Path(
        verify if isinstance(verify, str) else named or requests.utils.DEFAULT_CA_BUNDLE_PATH
    )


@lru_cache
def _loaded(
    cas: frozenset[Path], client: tuple[str, str] | None, _times: tuple[int, ...]
) -> ssl.SSLContext:
    """Return a context that sessions share until one of its files is modified."""
    context = create_urllib3_context()
    for path in cas:
        with suppress(ssl.SSLError):  # The engine, too, passes over a file with no certificate.
            context.load_verify_locations(*((None, path) if path.is_dir() else (path, None)))
    if client:
        context.load_cert_chain(*client, password="")  # Without one, OpenSSL would prompt.
    return context
