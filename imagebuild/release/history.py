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


@dataclass(frozen=True)
class ReleaseLog:
    """The history as it was when it was first asked. Make a new one to see later changes."""

    registry: Registry
    repository: Reference
    recipe: str

    def releases(self) -> Iterator[Record]:
        """Yield the releases and rollbacks, newest first. They are read as they are needed."""
        yield from self._numbered_releases()
        yield from self._releases_of_format_1()

    def newest_release(self) -> Record | None:
        """Return the newest release or rollback that is not of format 1."""
        return next(self._numbered_releases(), None)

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
        tag = f"{own_tags.history_prefix(self.recipe)}{number:08}-{record.run}-{record.kind}"
        notes.write(self.registry, self.repository.tagged(tag), record.render())
        self._tags.append(tag)

    @cached_property
    def _tags(self) -> list[str]:
        prefix = own_tags.history_prefix(self.recipe)
        listed = self.registry.tags(self.repository, prefix)
        return sorted(tag for tag in listed if re.fullmatch(rf"{prefix}\d{{8}}-\w+-\w+", tag))

    def _tags_of(self, kinds: Sequence[str]) -> list[str]:
        return [tag for tag in self._tags if tag.rpartition("-")[2] in kinds]

    def _numbered_releases(self) -> Iterator[Record]:
        tags = self._tags_of(ledger.RELEASE_KINDS)[::-1]
        count = 1
        while tags:
            yield from self._read_all(tags[:count])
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
        tags = self.registry.tags(self.repository)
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
