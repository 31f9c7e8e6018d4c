"""What downloads and registries share of HTTP."""

import ipaddress
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import requests

from imagebuild import __version__
from imagebuild.text.secrets import without_secrets

TIMEOUT = (15, 120)
"""Seconds to connect, and seconds of silence."""


def session() -> requests.Session:
    made = requests.Session()
    made.headers["User-Agent"] = f"imagebuild/{__version__}"
    return made


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def retry_after(response: requests.Response) -> float | None:
    """The seconds that the server asks for, which it may give as a date."""
    asked = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return (
            int(asked)
            if asked.isdigit()
            else parsedate_to_datetime(asked).timestamp() - time.time()
        )
    return None


def cause(error: BaseException) -> str:
    """The fault at the bottom of requests' wrappers, in its own few words."""
    while True:
        inner = (getattr(error, "reason", None), *error.args, error.__cause__, error.__context__)
        deeper = next((each for each in inner if isinstance(each, BaseException)), None)
        if deeper is None:
            return without_secrets(str(getattr(error, "strerror", None) or error))
        error = deeper
