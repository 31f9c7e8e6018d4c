"""Listing the files that package indexes have for a project."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pypi_simple
import requests

from imagebuild.errors import SourceError
from imagebuild.events import Emit
from imagebuild.fetching.pip.settings import PipSettings
from imagebuild.host import http
from imagebuild.host.retrying import Transient, is_transient, retried
from imagebuild.sources.download import download
from imagebuild.text.secrets import without_secrets


@dataclass(frozen=True)
class Link:
    """A wheel or a source archive, and what its index says of it."""

    url: str
    sha256: str | None = None
    requires_python: str | None = None
    is_yanked: bool = False
    has_metadata: bool = False
    """Whether the index serves the wheel's METADATA as a file of its own."""

    @property
    def file(self) -> str:
        return unquote(urlsplit(self.url).path).rpartition("/")[2]

    @classmethod
    def of_url(cls, typed: str) -> "Link":
        url, _, fragment = typed.partition("#")
        is_hash = fragment.startswith("sha256=")
        return cls(url, fragment.removeprefix("sha256=").lower() if is_hash else None)


@dataclass(frozen=True)
class Index:
    """All the places that `settings` names. Each page is fetched once."""

    settings: PipSettings
    emit: Emit
    _pages: dict[str, list[Link]] = field(default_factory=dict, init=False, repr=False)

    def __str__(self) -> str:
        places = (*self.settings.indexes, *self.settings.find_links)
        return ", ".join(map(without_secrets, places)) or "no index"

    def links(self, project: str) -> Iterator[Link]:
        """Yield the project's files. Those from `find-links` may be of other projects too."""
        pages = (f"{index.rstrip('/')}/{project}/" for index in self.settings.indexes)
        for place in (*self.settings.find_links, *pages):
            if place not in self._pages:
                self._pages[place] = retried(partial(self._read, place, project), self.emit)
            yield from self._pages[place]

    def download(self, url: str, destination: Path) -> None:
        retried(lambda: download(url, destination, self._verification(url)), self.emit)

    def _read(self, place: str, project: str) -> list[Link]:
        if not place.lower().startswith(("http://", "https://")):
            path = url2pathname(urlsplit(place).path) if place.startswith("file:") else place
            return [Link(file.resolve().as_uri()) for file in Path(path).expanduser().glob("*")]
        response = self._get(place)
        if response.status_code == 404:
            return []
        try:
            packages = pypi_simple.ProjectPage.from_response(response, project).packages
        except (ValueError, pypi_simple.UnsupportedRepoVersionError):
            message = f"{without_secrets(place)} is not a page of a package index"
            raise SourceError(message, remedy="An index's URL usually ends in /simple.") from None
        return [_with_credentials_of(place, _link(package)) for package in packages]

    def _get(self, url: str) -> requests.Response:
        """Try once to get a page. Raise Transient if a retry may help, and else SourceError."""
        start = f"cannot read {without_secrets(url)}"
        headers = {"Accept": pypi_simple.ACCEPT_ANY}
        try:
            with http.session() as session:
                response = session.get(
                    url, headers=headers, timeout=http.TIMEOUT, verify=self._verification(url)
                )
        except requests.exceptions.SSLError as error:
            remedy = "For a private CA, set pip's `cert`."
            raise SourceError(f"{start}: {http.cause(error)}", remedy=remedy) from None
        except requests.RequestException as error:
            raise Transient(SourceError(f"{start}: {http.cause(error)}")) from None
        # An index that is a storage bucket answers 403 for a project that it lacks.
        if response.status_code == 403 and len(self.settings.indexes) > 1:
            response.status_code = 404
        if response.status_code not in (200, 404):
            remedy = "Check the index's URL, and its credentials in pip's settings or ~/.netrc."
            error_text = f"{start}: HTTP {response.status_code} {response.reason}"
            refusal = SourceError(error_text, remedy=remedy)
            if is_transient(response.status_code):
                raise Transient(refusal, http.retry_after(response))
            raise refusal
        return response

    def _verification(self, url: str) -> bool | str:
        parts = urlsplit(url)
        if {parts.hostname, f"{parts.hostname}:{parts.port}"} & set(self.settings.trusted_hosts):
            return False
        return self.settings.cert or True


def _link(package: pypi_simple.DistributionPackage) -> Link:
    sha256 = package.digests.get("sha256")
    return Link(
        package.url,
        sha256.lower() if sha256 else None,
        package.requires_python,
        package.is_yanked,
        bool(package.has_metadata),
    )


def _with_credentials_of(page: str, link: Link) -> Link:
    """Give a link the user and the password of its page, if both are on one server."""
    ours, theirs = urlsplit(page), urlsplit(link.url)
    if (ours.scheme, ours.netloc.rpartition("@")[2]) != (theirs.scheme, theirs.netloc):
        return link
    return replace(link, url=theirs._replace(netloc=ours.netloc).geturl())
