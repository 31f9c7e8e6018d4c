"""`url`: an archive to download."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from imagebuild.errors import Problem, SourceError
from imagebuild.events import Warned
from imagebuild.host.retrying import retried
from imagebuild.pin_types import PinKey
from imagebuild.sources.source import UNPINNED, Archive, Fetch, WrittenSource
from imagebuild.sources.store import Store
from imagebuild.text.secrets import without_credentials, without_secrets


@dataclass(frozen=True)
class Download(Archive):
    keys = ("url",)
    other_keys = ("mirrors", "sha256")

    url: str
    mirrors: tuple[str, ...] = ()

    @classmethod
    def read(cls, written: WrittenSource) -> Self:
        values = written.values
        urls = [written.fill("url", url) for url in (values["url"], *values["mirrors"])]
        if not all(url.lower().startswith(("http://", "https://", "file://")) for url in urls):
            message = f"{written.name}'s url and mirrors must be HTTP or HTTPS"
            remedy = "For an archive on this machine, use `path` or `file`."
            raise written.error("url", message, remedy)
        return cls(urls[0], tuple(urls[1:]), sha256=values["sha256"])

    def __str__(self) -> str:
        return without_secrets(self.url)

    @property
    def request(self) -> PinKey:
        subject = without_credentials(self.url)
        query = self.url.partition("?")[2]
        # The part of the query that was removed may also select the file, so keep a hash of it.
        if not subject.endswith(query):
            subject += f" {hashlib.sha256(query.encode()).hexdigest()[:8]}"
        return PinKey("archives", subject)

    @property
    def uri(self) -> str:
        return self.url

    def pin(self, store: Store) -> str:
        store.require_online(self.url)
        return store.pin_once(self.url, lambda: self.put_in(store, None))

    def put_in(self, store: Store, wanted: str | None) -> str:
        """Store the archive from its URL, or else from the first good mirror."""
        store.require_online(self.url)
        problems: list[Problem] = []
        for url in (self.url, *self.mirrors):
            try:
                pin = store.keep(partial(save, store, url), without_secrets(url), wanted)
            except SourceError as error:
                problems += error.problems
            else:
                for problem in problems:
                    store.emit(Warned(Problem(f"{problem.message}; a mirror was used instead")))
                return pin
        raise SourceError.of(problems)

    def standalone(self, name: str, home: str, pin: str | None) -> Fetch:
        if public := [url for url in (self.url, *self.mirrors) if _is_public(url)]:
            return Fetch("download", (pin or UNPINNED, *public))
        return super().standalone(name, home, pin)


def save(store: Store, url: str, file: Path) -> None:
    """Download `url`, and try again after a network fault."""
    from imagebuild.sources.download import download  # requests is slow to import

    retried(lambda: download(url, file), store.emit)


def _is_public(url: str) -> bool:
    return url.lower().startswith("http") and url == without_credentials(url)
