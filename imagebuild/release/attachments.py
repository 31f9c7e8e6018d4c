"""Reading and adding what a registry keeps beside an image: its records, SBOM and provenance."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar

from pydantic import ValidationError

from imagebuild.oci import notes
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import ImmutableTag
from imagebuild.oci.registry import Registry
from imagebuild.release import format1, ledger, own_tags, provenance, sbom, verdicts
from imagebuild.release.records import Record

T = TypeVar("T")
R = TypeVar("R")

_FORMAT = 2
_MEDIA_TYPES = {own_tags.SBOM: sbom.MEDIA_TYPE, own_tags.PROVENANCE: provenance.MEDIA_TYPE}
_REQUESTS_AT_ONCE = 8


@dataclass(frozen=True)
class Attachments:
    """The documents about one image. Nothing is cached: each call asks the registry."""

    registry: Registry
    image: Reference
    """The image, by digest."""

    def read_records(self) -> tuple[Record, ...]:
        """Return the image's records, of both formats."""
        records = [
            parse(note) or self._damaged(note)
            for note in notes.attached(self.registry, self.image).values()
        ]
        # Tags are read on any registry, since it may have got the referrers API only lately.
        prefix = own_tags.record_prefix(self.image)
        runs: dict[str, list[str]] = {}
        for tag in self.registry.tags(self.image, prefix):
            runs.setdefault(tag.removeprefix(prefix).rpartition("-")[0], []).append(tag)
        for of_run in for_each(self._read_run, runs.values()):
            records += of_run
        own = [each for each in records if each.digest == self.image.target]

        upload = format1.of_verdict(self.read_document(own_tags.VERDICT), self.image.target)
        if upload:
            releases = self.read_document(own_tags.RELEASES)
            own += [upload, *format1.of_releases(releases, self.image.target, upload)]
        return tuple(own)

    def add_record(self, record: Record) -> None:
        part = record.checks[0].hash[:12] if record.kind == "result" else record.kind
        tag = f"{own_tags.record_prefix(self.image)}{record.run}-{part}"
        with suppress(ImmutableTag):  # Only the same record can have this name.
            notes.write(self.registry, self.image.tagged(tag), record.render())

    def has_document(self, kind: str) -> bool:
        return self.registry.digest(own_tags.beside(self.image, kind)) is not None

    def read_document(self, kind: str) -> bytes | None:
        return notes.read_document(self.registry, own_tags.beside(self.image, kind))

    def add_document(self, kind: str, content: bytes) -> None:
        """Store the image's SBOM or provenance, unless it has one."""
        if not self.has_document(kind):
            with suppress(ImmutableTag):  # Another run was quicker.
                tag = own_tags.beside(self.image, kind)
                notes.write_document(self.registry, tag, _MEDIA_TYPES[kind], content)

    def _read_run(self, tags: list[str]) -> list[Record]:
        """Read the records of one run. Its last one repeats all its results, so that is enough."""
        for tag in tags:
            if tag.endswith(("-end", "-upload")) and (last := self._read(tag)):
                return [last]
        return [self._read(tag) or self._damaged(tag) for tag in tags]

    def _read(self, tag: str) -> Record | None:
        return parse(notes.read(self.registry, self.image.tagged(tag)))

    def _damaged(self, what: str) -> Record:
        """Return a record that makes one that cannot be read count as missing."""
        name = sha256(what.encode()).hexdigest()[:12]
        return Record(
            kind="end", run=ledger.DAMAGED, digest=self.image.target, at="", after=(name,)
        )


def parse(note: str | None) -> Record | None:
    """Return the record in a note, or None if it is damaged."""
    verdicts.require_readable(note, "an image", _FORMAT)
    try:
        return Record.model_validate_json(note or "")
    except ValidationError:
        return None


def for_each(read: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Call a function that waits for the registry on several items at a time."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return list(pool.map(read, items))
    finally:
        pool.shutdown(cancel_futures=True)
