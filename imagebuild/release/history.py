"""A recipe's releases and withdrawals in one repository, in order.

Each is a record of its image. It is stored once more in a series of the recipe's own, which gives
the order and outlasts the image.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from imagebuild.errors import RegistryError
from imagebuild.host.parallel import for_each
from imagebuild.oci import notes
from imagebuild.oci.listing import TagList
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.release import attachments, format1, ledger, own_tags
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import Record
from imagebuild.release.series import Series
from imagebuild.text.units import short

_HISTORY_TAG = re.compile(r"history-[0-9a-f]{16}-")
_ENTRY = re.compile(r"\d{8}-\w+-\w+")
_IMMUTABLE = re.compile(r"(?P<recipe>.+)-sha256-[0-9a-f]{12}")


@dataclass(frozen=True)
class ReleaseLog:
    """The history as it was when it was first asked. Make a new one to see later changes."""

    registry: Registry
    repository: Reference
    recipe: str

    @classmethod
    def all_in(cls, registry: Registry, repository: Reference) -> list["ReleaseLog"]:
        """Return the history of each recipe that has one in the repository."""
        listed = registry.tag_list(repository)
        by_hash: dict[str, list[Reference]] = {}
        for tag in filter(None, map(_HISTORY_TAG.match, listed.starting_with("history-"))):
            by_hash.setdefault(tag[0], []).append(repository.tagged(tag.string))

        def name_in(tags: list[Reference]) -> str:
            found = (notes.read(registry, tag) for tag in tags)
            records = (attachments.parse(note.text) for note in found if note)
            return next((record.recipe for record in records if record), "")

        names = set(for_each(name_in, by_hash.values())) - {""}
        # Format 1 has a recipe's name only in the tags that never move.
        known = set(map(own_tags.immutable_prefix, names))
        for tag in filter(None, map(_IMMUTABLE.fullmatch, _tags_if_format_1(listed))):
            if own_tags.immutable_prefix(tag["recipe"]) not in known:
                names.add(tag["recipe"])
        return [cls(registry, repository, name) for name in sorted(names)]

    def releases(self) -> Iterator[Record]:
        """Yield the releases and rollbacks whose images are not deleted, newest first."""
        return (record for record, is_deleted in self.with_deletions() if not is_deleted)

    def with_deletions(self, expected: int = 1) -> Iterator[tuple[Record, bool]]:
        """Yield every release and rollback, newest first, and whether it was deleted since.

        They are read as they are needed, beginning with as many as the caller expects to take.
        """
        # A digest may be built and released again after it was deleted.
        deleted_by = {name.split("-")[1]: name for name in self._names_of(["deletion"])}
        for name, record in self._numbered_releases(expected):
            yield record, name < deleted_by.get(short(record.digest), "")
        for record in self._releases_of_format_1():
            yield record, short(record.digest) in deleted_by

    def is_empty(self) -> bool:
        return not (self._names or self._releases_of_format_1())

    def newest_release(self) -> Record | None:
        """Return the newest release or rollback that is not of format 1."""
        return next((record for _, record in self._numbered_releases(1)), None)

    def withdrawals(self) -> list[Record]:
        """Return the withdrawals that nobody has lifted."""
        return ledger.withdrawals(self.entries(*ledger.WITHDRAWAL_KINDS))

    def entries(self, *kinds: str) -> list[Record]:
        """Return the entries of these kinds, newest first. Format 1 has none."""
        return [record for record in for_each(self._read, self._names_of(kinds)[::-1]) if record]

    def add(self, record: Record) -> None:
        """Store the record beside its image, and then as the history's next entry."""
        Attachments(self.registry, self.repository.at(record.digest)).add_record(record)
        self.append(record)

    def append(self, record: Record) -> None:
        """Store the history's next entry. Its image need not be in the repository."""
        # A deletion has its digest in its tag, so that the list of tags shows what is gone.
        name = short(record.digest) if record.kind == "deletion" else record.run
        added = self._series.add(f"{name}-{record.kind}", record.render())
        if added not in self._names:
            self._names.append(added)

    @cached_property
    def _series(self) -> Series:
        return Series(self.registry, self.repository, own_tags.history_prefix(self.recipe))

    @cached_property
    def _names(self) -> list[str]:
        return list(filter(_ENTRY.fullmatch, self._series.names()))

    def _names_of(self, kinds: Sequence[str]) -> list[str]:
        return [name for name in self._names if name.rpartition("-")[2] in kinds]

    def _numbered_releases(self, count: int) -> Iterator[tuple[str, Record]]:
        names = self._names_of(ledger.RELEASE_KINDS)[::-1]
        while names:
            records = for_each(self._read, names[:count])
            yield from ((name, each) for name, each in zip(names, records, strict=False) if each)
            names = names[count:]
            count *= 4

    def _read(self, name: str) -> Record | None:
        text = self._series.read(name)
        if text is None:
            return None  # A registry whose disk was full lists a tag that it failed to store.
        if record := attachments.parse(text):
            return record
        tag = self.repository.tagged(own_tags.history_prefix(self.recipe) + name)
        raise RegistryError(
            f"the history's entry {tag} cannot be read",
            remedy="Restore that tag from a backup, or delete its manifest.",
        )

    def _releases_of_format_1(self) -> list[Record]:
        """Return the releases that have only a `releases-` tag, newest first."""
        tags = _tags_if_format_1(self.registry.tag_list(self.repository))
        prefix = own_tags.immutable_prefix(self.recipe)
        released = {tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix)}
        released |= {name.split("-")[1] for name in self._names_of(["deletion"])}
        digests = []
        for tag in tags:
            kind, _, hexadecimal = tag.partition("-")
            if kind == own_tags.RELEASES and hexadecimal[:12] in released:
                digests.append(f"sha256:{hexadecimal}")

        def read(digest: str) -> list[Record]:
            beside = Attachments(self.registry, self.repository.at(digest))
            return list(format1.of_releases(beside.read_document(own_tags.RELEASES), digest, None))

        records = [record for each in for_each(read, digests) for record in each]
        return sorted(records, key=lambda record: (record.at, record.run), reverse=True)


def _tags_if_format_1(listed: TagList) -> list[str]:
    """Return all the tags, but only if some release is of format 1: they may be many pages."""
    return listed.starting_with("") if listed.starting_with(f"{own_tags.RELEASES}-") else []
