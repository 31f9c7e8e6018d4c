"""Telling "there is no such thing" from a refusal, where a registry answers both alike.

Quay answers 401 for a repository that does not exist yet, and an Artifactory virtual repository can
answer 403 for a missing tag. Neither counts as absence without proof: a record may be behind it.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode, urljoin

from requests import Response

from imagebuild.oci.refusals import Refusal

_PAGE = 1000
_MAX_PAGES = 1000


@dataclass(frozen=True)
class RefusedRead:
    """A read that got 401 or 403. `request` sends a request, and takes every refusal as one."""

    request: Callable[..., Response]
    url: str
    scopes: tuple[str, ...]

    @property
    def path(self) -> str:
        return self.scopes[0].split(":")[1]

    def may_push(self) -> bool:
        """Start an upload and cancel it. On Quay, this creates the repository."""
        scopes = (f"repository:{self.path}:pull,push",)
        try:
            started = self.request("POST", f"{self.path}/blobs/uploads/", scopes)
        except Refusal as refusal:
            if refusal.status in (401, 403, 404, 405):
                return False
            raise
        with suppress(Refusal, KeyError):  # An upload that stays open expires.
            place = urljoin(started.url, started.headers["Location"])
            self.request("DELETE", place, scopes, accept=range(400, 600))
        return True

    def is_of_missing_tag(self) -> bool:
        """Tell whether the whole tag list lacks the tag, in a repository that takes our pushes."""
        named = re.search(r"/manifests/([^/:]+)$", self.url)
        return named is not None and self._is_unlisted(named[1]) and self.may_push()

    def _is_unlisted(self, tag: str) -> bool:
        url = f"{self.path}/tags/list?n={_PAGE}"
        for number in range(_MAX_PAGES):
            response = self.request("GET", url, self.scopes, accept=[401, 403, 404])
            if not response.ok:
                return response.status_code == 404 and number == 0
            try:
                page = [*(response.json()["tags"] or ())]
            except (ValueError, LookupError, TypeError):
                return False
            if tag in page:
                return False
            if "next" in response.links:
                url = urljoin(response.url, response.links["next"]["url"])
            elif len(page) == _PAGE:  # Some registries send no link to the next page.
                url = f"{self.path}/tags/list?{urlencode({'n': _PAGE, 'last': page[-1]})}"
            else:
                return True
        return False
