"""A recipe's releases and withdrawals in one repository, in order.

Each is a record of its image. It is stored once more under a numbered tag, because a registry can
list tags, and cannot list the referrers of all its images.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from imagebuild.errors import RegistryError
from imagebuild.oci import notes
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.release import attachments, format1, ledger, own_tags
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import Record
from imagebuild.text.units import short

_ENTRY = re.compile(r"(?P<prefix>history-[0-9a-f]{16}-)\d{8}-\w+-\w+")
_IMMUTABLE = re.compile(r"(?P<recipe>.+)-sha256-[0-9a-f]{12}")


@dataclass(frozen=True)
class ReleaseLog:
    """The history as it was when it was first asked. Make a new one to see later changes."""

    registry: Registry
    repository: Reference
    recipe: str
    listed: Sequence[str] | None = None
    """All that it needs of the repository's tags, if they have been listed already."""

    @classmethod
    def all_in(cls, registry: Registry, repository: Reference) -> list["ReleaseLog"]:
        """Return the history of each recipe that has one in the repository."""
        listed = registry.tags(repository, "history-")
        if registry.tags(repository, f"{own_tags.RELEASES}-"):
            listed = registry.tags(repository)
        nameless = cls(registry, repository, "")
        by_hash: dict[str, list[str]] = {}
        for entry in filter(None, map(_ENTRY.fullmatch, listed)):
            by_hash.setdefault(entry["prefix"], []).append(entry[0])

        def name_in(tags: list[str]) -> str:
            return next((record.recipe for record in map(nameless._read, tags) if record), "")

        names = set(attachments.for_each(name_in, by_hash.values())) - {""}
        # Format 1 has a recipe's name only in the tags that never move.
        known = set(map(own_tags.immutable_prefix, names))
        for tag in filter(None, map(_IMMUTABLE.fullmatch, listed)):
            if own_tags.immutable_prefix(tag["recipe"]) not in known:
                names.add(tag["recipe"])
        return [cls(registry, repository, name, listed) for name in sorted(names)]

    def releases(self) -> Iterator[Record]:
        """Yield the releases and rollbacks whose images are not deleted, newest first."""
        return (record for record, is_deleted in self.with_deletions() if not is_deleted)

    def with_deletions(self, expected: int = 1) -> Iterator[tuple[Record, bool]]:
        """Yield every release and rollback, newest first, and whether it was deleted since.

        They are read as they are needed, beginning with as many as the caller expects to take.
        """
        # A digest may be built and released again after it was deleted.
        deleted_by = {tag.split("-")[3]: tag for tag in self._tags_of(["deletion"])}
        for tag, record in self._numbered_releases(expected):
            yield record, tag < deleted_by.get(short(record.digest), "")
        for record in self._releases_of_format_1():
            yield record, short(record.digest) in deleted_by

    def is_empty(self) -> bool:
        return not (self._tags or self._releases_of_format_1())

    def newest_release(self) -> Record | None:
        """Return the newest release or rollback that is not of format 1."""
        return next((record for _, record in self._numbered_releases(1)), None)

    def withdrawals(self) -> list[Record]:
        """Return the withdrawals that nobody has lifted."""
        return ledger.withdrawals(self.entries("withdrawal", "reinstatement"))

    def entries(self, *kinds: str) -> list[Record]:
        """Return the entries of these kinds, newest first. Format 1 has none."""
        return self._read_all(self._tags_of(kinds)[::-1])

    def add(self, record: Record) -> None:
        """Store the record beside its image, and then as the history's next entry."""
        Attachments(self.registry, self.repository.at(record.digest)).add_record(record)
        self.append(record)

    def append(self, record: Record) -> None:
        """Store the history's next entry. Its image need not be in the repository."""
        number = 1 + int(self._tags[-1].split("-")[2]) if self._tags else 1
        # Two runs may take the same number. The run's name keeps their tags apart.
        # A deletion has its digest there, so that the list of tags shows what is gone.
        name = short(record.digest) if record.kind == "deletion" else record.run
        tag = f"{own_tags.history_prefix(self.recipe)}{number:08}-{name}-{record.kind}"
        notes.write(self.registry, self.repository.tagged(tag), record.render())
        self._tags.append(tag)

    @cached_property
    def _tags(self) -> list[str]:
        return sorted(filter(_ENTRY.fullmatch, self._list(own_tags.history_prefix(self.recipe))))

    def _list(self, prefix: str) -> Sequence[str]:
        if self.listed is None:
            return self.registry.tags(self.repository, prefix)
        return [tag for tag in self.listed if tag.startswith(prefix)]

    def _tags_of(self, kinds: Sequence[str]) -> list[str]:
        return [tag for tag in self._tags if tag.rpartition("-")[2] in kinds]

    def _numbered_releases(self, count: int) -> Iterator[tuple[str, Record]]:
        tags = self._tags_of(ledger.RELEASE_KINDS)[::-1]
        while tags:
            records = attachments.for_each(self._read, tags[:count])
            yield from ((tag, each) for tag, each in zip(tags, records, strict=False) if each)
            tags = tags[count:]
            count *= 4

    def _read_all(self, tags: Sequence[str]) -> list[Record]:
        return [record for record in attachments.for_each(self._read, tags) if record]

    def _read(self, tag: str) -> Record | None:
        reference = self.repository.tagged(tag)
        if record := attachments.parse(notes.read(self.registry, reference)):
            return record
        if self.registry.digest(reference) is None:
            return None  # A registry whose disk was full lists a tag that it failed to store.
        raise RegistryError(
            f"the history's entry {reference} cannot be read",
            remedy="Restore that tag from a backup, or delete it.",
        )

    def _releases_of_format_1(self) -> list[Record]:
        """Return the releases that have only a `releases-` tag, newest first."""
        tags = self._list("") if self._list(f"{own_tags.RELEASES}-") else []
        prefix = own_tags.immutable_prefix(self.recipe)
        released = {tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix)}
        digests = []
        for tag in tags:
            kind, _, hexadecimal = tag.partition("-")
            if kind == own_tags.RELEASES and hexadecimal[:12] in released:
                digests.append(f"sha256:{hexadecimal}")

        def read(digest: str) -> list[Record]:
            beside = Attachments(self.registry, self.repository.at(digest))
            return list(format1.of_releases(beside.read_document(own_tags.RELEASES), digest, None))

        records = [record for each in attachments.for_each(read, digests) for record in each]
        return sorted(records, key=lambda record: (record.at, record.run), reverse=True)
