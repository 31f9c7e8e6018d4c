"""The lists that a registry gives page by page: a repository's tags, and an image's referrers."""

import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from requests import Response

from imagebuild.errors import RegistryError
from imagebuild.oci.reference import Reference
from imagebuild.oci.responses import parsing, pull_scopes
from imagebuild.oci.session import Session

PAGE = 1000
_MAX_PAGES = 10_000


@dataclass(frozen=True)
class _Page:
    tags: list[str]
    next_url: str | None
    can_skip: bool
    """Whether it shows that the tags are sorted, and that the next page starts after a name."""


class TagList:
    """A repository's tags. Each page is fetched when it is first needed, and then kept."""

    def __init__(self, session: Session, repository: Reference) -> None:
        self.made_at = time.monotonic()
        self._session = session
        self._repository = repository
        self._pages: dict[str, _Page] = {}
        self._added: list[str] = []
        self._fetching = threading.Lock()

    def add(self, *tags: str) -> None:
        """List tags that are known to exist by now."""
        self._added += tags

    def starting_with(self, prefix: str) -> list[str]:
        """List the tags that start with `prefix`, which must be in lower case.

        A registry that sorts its tags, as the specification asks, is asked only for those pages.
        """
        page = self._page(self._url_after(""), empty_for=[404])
        found = [*page.tags]
        can_skip = bool(prefix) and page.can_skip
        if can_skip and found[-1].lower() < prefix:
            # zot refuses to start after a name that is no tag. Then every page is read.
            skipped_to = self._page(self._url_after(prefix), empty_for=[400, 404])
            page = skipped_to if skipped_to.tags else page
            found += skipped_to.tags
        for _ in range(_MAX_PAGES):
            if page.next_url is None or (can_skip and _is_past(found[-1], prefix)):
                wanted = (tag for tag in (*found, *self._added) if tag.startswith(prefix))
                return list(dict.fromkeys(wanted))
            page = self._page(page.next_url)
            found += page.tags
        raise _endless(self._repository)

    def _page(self, url: str, empty_for: Sequence[int] = ()) -> _Page:
        """Return a page. It is empty if the registry answers with a status of `empty_for`."""
        with self._fetching:
            if url not in self._pages:
                scopes = pull_scopes(self._repository)
                response = self._session.request("GET", url, scopes, accept=empty_for)
                if not response.ok and not _last_in(url):
                    _require_no_repository(response, self._repository)
                with parsing(self._repository):
                    self._pages[url] = self._parsed(response)
            return self._pages[url]

    def _parsed(self, response: Response) -> _Page:
        tags = [str(tag) for tag in (response.json()["tags"] if response.ok else None) or ()]
        if "next" in response.links:
            url = urljoin(response.url, response.links["next"]["url"])
        elif len(tags) == PAGE and tags[-1] != _last_in(response.url):
            url = self._url_after(tags[-1])  # Some registries send no link.
        else:
            return _Page(tags, None, can_skip=False)
        # A few tags may be sorted by chance.
        is_sorted = len(tags) >= 20 and tags in (sorted(tags), sorted(tags, key=str.lower))
        return _Page(tags, url, can_skip=is_sorted and _last_in(url) == tags[-1])

    def _url_after(self, tag: str) -> str:
        query = {"n": PAGE, "last": tag} if tag else {"n": PAGE}
        return f"{self._repository.path}/tags/list?{urlencode(query)}"


def referrers(session: Session, image: Reference) -> list[Any] | None:
    """Return the descriptors of an image's referrers, or None if the registry has no such API."""
    url = f"{image.path}/referrers/{image.target}"
    found: list[Any] = []
    for number in range(_MAX_PAGES):
        unsupported = () if number else (400, 404, 405, 406)
        response = session.request("GET", url, pull_scopes(image), accept=unsupported)
        if not response.ok:
            return None
        with parsing(image):
            found += response.json().get("manifests") or ()
        if "next" not in response.links:
            return found
        url = urljoin(response.url, response.links["next"]["url"])
    raise _endless(image)


def _require_no_repository(response: Response, repository: Reference) -> None:
    """Raise an error for a 404 in which the registry does not say that there is nothing to list."""
    if not re.search(rb"(?i)_UNKNOWN|NOT_FOUND", response.content):
        raise RegistryError(
            f"cannot list the tags of {repository.repository}: HTTP 404, with no reason",
            remedy="If a proxy is in the way, let it pass on requests for tags/list.",
        )


def _last_in(url: str) -> str | None:
    return dict(parse_qsl(urlsplit(url).query)).get("last")


def _is_past(tag: str, prefix: str) -> bool:
    """Tell whether no tag with the prefix can follow this one, however case is sorted."""
    return tag[: len(prefix)] > prefix and tag[: len(prefix)].lower() > prefix


def _endless(reference: Reference) -> RegistryError:
    return RegistryError(f"{reference.registry} gave more than {_MAX_PAGES} pages for {reference}")
