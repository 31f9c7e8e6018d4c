"""The lists that a registry gives page by page: a repository's tags, and an image's referrers."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

from imagebuild.errors import RegistryError
from imagebuild.oci.reference import Reference
from imagebuild.oci.responses import parsing, pull_scopes
from imagebuild.oci.session import Session

PAGE = 1000
_MAX_PAGES = 10_000


def tags(session: Session, repository: Reference, prefix: str) -> list[str]:
    """List the tags that start with `prefix`, which must be in lower case.

    A registry that sorts its tags, as the specification asks, is asked only for those pages.
    """
    pages = _pages(session, repository, "")
    first, can_skip = next(pages)
    found = [*first]
    if prefix and can_skip:
        if first[-1].lower() < prefix:
            pages = _pages(session, repository, prefix)
        while not _is_past(found[-1], prefix) and (page := next(pages, None)):
            found += page[0]
    else:
        for page_of_tags, _ in pages:
            found += page_of_tags
    return [tag for tag in dict.fromkeys(found) if tag.startswith(prefix)]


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


def _pages(session: Session, repository: Reference, after: str) -> Iterator[tuple[list[str], bool]]:
    """Yield each page of tags, and whether it shows that a list can start after any tag."""
    url = _page_after(repository, after)
    last_tag = None
    for _ in range(_MAX_PAGES):
        response = session.request("GET", url, pull_scopes(repository), accept=[404])
        with parsing(repository):
            page = [str(tag) for tag in (response.json()["tags"] if response.ok else None) or ()]
        if "next" in response.links:
            url = urljoin(response.url, response.links["next"]["url"])
        elif len(page) == PAGE and page[-1] != last_tag:  # Some registries send no link.
            url = _page_after(repository, page[-1])
        else:
            yield page, False
            return
        last_tag = page[-1] if page else None
        is_sorted = page in (sorted(page), sorted(page, key=str.lower))
        goes_by_name = parse_qs(urlsplit(url).query).get("last") == [last_tag]
        yield page, len(page) >= 20 and is_sorted and goes_by_name  # A few may be sorted by chance.
    raise _endless(repository)


def _page_after(repository: Reference, tag: str) -> str:
    query = {"n": PAGE, "last": tag} if tag else {"n": PAGE}
    return f"{repository.path}/tags/list?{urlencode(query)}"


def _is_past(tag: str, prefix: str) -> bool:
    """Tell whether no tag with the prefix can follow this one, however case is sorted."""
    return tag[: len(prefix)] > prefix and tag[: len(prefix)].lower() > prefix


def _endless(reference: Reference) -> RegistryError:
    return RegistryError(f"{reference.registry} gave more than {_MAX_PAGES} pages for {reference}")
