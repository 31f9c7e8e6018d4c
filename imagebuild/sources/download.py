"""Downloading one file."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
import urllib3

from imagebuild.errors import SourceError
from imagebuild.host import http
from imagebuild.host.retrying import Transient, is_transient
from imagebuild.text.secrets import without_secrets


def download(url: str, destination: Path, verify: bool | str = True) -> None:
    """Try once to download `url`. Raise Transient if a retry may help, and else SourceError.

    `verify` says whether to check the server's certificate, or is the file to check it with.
    """

    def failure(why: object) -> SourceError:
        return SourceError(f"cannot download {without_secrets(url)}: {why}")

    if url.lower().startswith("file:"):
        try:
            shutil.copyfile(url2pathname(urlsplit(url).path), destination)
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise failure(error.strerror) from None
        return
    try:
        # Keep the raw bytes: some servers send a .tar.gz as a gzip-encoded .tar.
        headers = {"Accept-Encoding": "identity"}
        with (
            http.session() as session,
            session.get(
                url, headers=headers, stream=True, timeout=http.TIMEOUT, verify=verify
            ) as response,
        ):
            if response.status_code != 200:
                refusal = failure(f"HTTP {response.status_code} {response.reason}")
                if is_transient(response.status_code):
                    raise Transient(refusal, http.retry_after(response))
                raise refusal
            response.raw.enforce_content_length = True
            with destination.open("wb") as file:
                shutil.copyfileobj(response.raw, file, 1 << 20)
    except requests.exceptions.SSLError as error:
        raise failure(f"{http.cause(error)}. For a private CA, set REQUESTS_CA_BUNDLE") from None
    except (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError) as error:
        raise Transient(failure(http.cause(error))) from None
    except requests.RequestException as error:
        raise failure(http.cause(error)) from None
