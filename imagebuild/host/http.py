"""HTTP helpers that downloads and registry requests share."""

import ipaddress
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlsplit

import requests

from imagebuild import __version__
from imagebuild.host import tls
from imagebuild.text.secrets import without_secrets

TIMEOUT = (15, 120)
"""Seconds to wait for a connection, and seconds to wait for more data."""


def session(private_cas: Sequence[Path] = ()) -> requests.Session:
    new_session = requests.Session()
    new_session.headers["User-Agent"] = f"imagebuild/{__version__}"
    for scheme in ("http://", "https://"):
        new_session.mount(scheme, tls.Adapter(private_cas))
    return new_session


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def retry_after(response: requests.Response) -> float | None:
    """Return the seconds to wait from the Retry-After header, which may also hold a date."""
    asked = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        if asked.isdigit():
            return int(asked)
        return parsedate_to_datetime(asked).timestamp() - time.time()
    return None


def cause(error: BaseException) -> str:
    """Return the message of the innermost error that requests has wrapped, without secrets."""
    while True:
        inner = (getattr(error, "reason", None), *error.args, error.__cause__, error.__context__)
        deeper = next((each for each in inner if isinstance(each, BaseException)), None)
        if deeper is None:
            return without_secrets(str(getattr(error, "strerror", None) or error))
        error = deeper
