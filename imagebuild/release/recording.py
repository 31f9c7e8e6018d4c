"""Writing the records of one run: its start, each failure as soon as it is known, and its end."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from imagebuild.checks.definitions import Check
from imagebuild.errors import Problem, RegistryError
from imagebuild.events import Emit, Warned
from imagebuild.recipe.revision import Revision
from imagebuild.release import bandwidth, ledger
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import CheckEntry, Kind, Record
from imagebuild.results.recipe_result import CheckResult
from imagebuild.text.secrets import without_secrets

_LONGEST_DETAIL = 1000


@dataclass(frozen=True)
class Author:
    """What every record says about where it comes from."""

    recipe: str
    key: str
    host: str
    gpus: tuple[str, ...]
    revision: Revision

    def record(self, kind: Kind, digest: str, run: str | None = None, **content: Any) -> Record:
        """Return a new record, dated now."""
        return Record(
            kind=kind,
            run=run or new_run(),
            digest=digest,
            at=timestamp(),
            recipe=self.recipe,
            key=self.key,
            host=self.host,
            gpus=self.gpus,
            commit=self.revision.commit,
            modified=self.revision.is_modified,
            overrides=self.revision.overrides,
            **content,
        )


class Recording:
    """One run of checks on an image in a registry. `known` are the records that it has read."""

    def __init__(
        self, attachments: Attachments, author: Author, known: Sequence[Record], emit: Emit
    ) -> None:
        self._attachments = attachments
        self._author = author
        self._emit = emit
        self._run = new_run()
        self._after = ledger.what_was_read(known)
        self._entries: list[CheckEntry] = []

    def start(self, checks: Iterable[Check]) -> None:
        """Say which checks are about to run. From now on, they are in doubt until they report."""
        self._add("start", [entry_of(check, check.result("skip", "")) for check in checks])

    def add_result(self, check: Check, result: CheckResult) -> None:
        """Keep a result for the run's last record. A failure is also stored at once, if it can be.

        A pass can wait: if the run never ends, its checks are in doubt and must run again.
        """
        entry = entry_of(check, result)
        self._entries.append(entry)
        if result.result != "fail":
            return
        try:
            self._add("result", [entry])
        except RegistryError as error:
            self._emit(Warned(Problem(f"the result of '{check.title}' is not stored yet: {error}")))

    def end(self) -> Record:
        """Store all the results. A check that has none was not tried, and is as it was before."""
        return self._add("end", [entry for entry in self._entries if entry.result != "skip"])

    def end_upload(self, inherited: Iterable[CheckEntry] = ()) -> Record:
        """Store all the checks that the image was built with, and what it takes over."""
        entries = {entry.hash: entry for entry in self._entries}
        for entry in inherited:
            if entry.hash not in entries or entries[entry.hash].result == "skip":
                entries[entry.hash] = entry
        return self._add("upload", entries.values())

    def _add(self, kind: Kind, entries: Iterable[CheckEntry]) -> Record:
        digest = self._attachments.image.target
        record = self._author.record(
            kind, digest, self._run, after=self._after, checks=tuple(entries)
        )
        self._attachments.add_record(record)
        return record


def entry_of(check: Check, result: CheckResult) -> CheckEntry:
    first_line = without_secrets(result.detail.partition("\n")[0])
    return CheckEntry(
        hash=check.hash,
        name=check.name,
        component=check.component,
        tier=check.tier,
        result=result.result,
        detail=first_line[:_LONGEST_DETAIL],
        measurement=bandwidth.pack(result.measurement),
    )


def new_run() -> str:
    return uuid.uuid4().hex[:12]


def timestamp() -> str:
    """Return the current time in the form that the documents store."""
    return datetime.now(UTC).isoformat(timespec="seconds")
