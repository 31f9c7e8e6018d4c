"""Deleting the old releases of one line from a registry.

An image goes in four steps, so that a second run can go on from any point:

1. What must outlast it is stored in the history: its failures, any withdrawal, and its contents.
2. The image is deleted. If the registry forbids that, nothing is lost and the history stays true.
3. The history marks it as deleted.
4. Its records, documents and signatures are deleted.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from imagebuild.host.parallel import for_each
from imagebuild.oci import deleting, notes, signatures
from imagebuild.oci.names import KEY_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.recipe.revision import Revision
from imagebuild.recipe.tags import is_reserved
from imagebuild.release import contents, ledger, own_tags, published, retention, verdicts
from imagebuild.release.attachments import Attachments
from imagebuild.release.history import ReleaseLog
from imagebuild.release.recording import Author
from imagebuild.release.records import Record
from imagebuild.release.retention import Line

_CANDIDATE = re.compile(r"candidate-([0-9a-f]{64})(-\w+)?")
# Not `releases-`, which is format 1's history. Nor a release or a withdrawal of format 2, which is
# one manifest with its entry in the history.
_BESIDE_AN_IMAGE = re.compile(
    r"(?:record|verdict|sbom|provenance|sha256)-([0-9a-f]{64})"
    r"(?!-\w+-(?:release|rollback|withdrawal|reinstatement)$).*"
)


@dataclass(frozen=True)
class Doomed:
    """An image to delete: a release, or another candidate of a release's key."""

    digest: str
    key: str
    tags: Sequence[str]
    """All that name it, with its release tags first."""
    release: Record | None


@dataclass(frozen=True)
class Plan:
    by_key: list[list[Doomed]] = field(default_factory=list)
    """Oldest first. The builds of one key go together, since each leads to the next."""
    kept: dict[str, str] = field(default_factory=dict)
    """Why each old image stays, by digest."""
    in_line: int = 0


@dataclass(frozen=True)
class Pruner:
    """One recipe's images as they were when it was first asked."""

    history: ReleaseLog
    line: Line
    host: str

    @cached_property
    def plan(self) -> Plan:
        """Return what to delete. This only reads."""
        recipe = self.history.recipe
        releases = [release for release, is_deleted in self._entries if not is_deleted]
        in_line = self.line.digests(releases, recipe)
        old = in_line[self.line.keep :][::-1]
        if not old:
            return Plan(in_line=len(in_line))
        # The list of tags may be out of date. The history is not.
        recorded = {tag for each in releases for tag in each.tags}
        named = self._named([*recorded, *(tag for tag in self._tags if not is_reserved(tag))])
        gone = self._gone(old).difference(named.values())
        present = [each for each in releases if each.digest not in gone]
        line_tags = {tag for each in present for tag in each.tags if self.line.has(tag, recipe)}
        spared = {tag for tag in line_tags if self.line.spares(tag, recipe)}
        withdrawals = self.history.withdrawals()
        reasons = retention.reasons_to_keep(old, present, withdrawals, named, line_tags, spared)

        newest = {each.digest: each for each in reversed(releases)}
        staying = reasons.keys() | (newest.keys() - set(old))
        keys = {each: self._key_of(newest[each]) for each in old if each not in reasons}
        candidates = self._candidates_of(set(keys.values()))
        tags = deleting.by_digest(named)
        by_key: dict[str, dict[str, Doomed]] = {}
        for digest, key in keys.items():
            builds = candidates.get(key, {})
            if digest not in gone and not staying.isdisjoint(builds):
                reasons[digest] = "another build of its key stays"
                continue
            for each in (*(builds.keys() - staying), digest):
                immutable = own_tags.immutable(self._image(each), recipe).target
                own = [*tags.get(each, ()), immutable, *builds.get(each, ())]
                by_key.setdefault(key, {})[each] = Doomed(each, key, own, newest.get(each))
        # A release goes after the other builds of its key, since only it leads a second run there.
        groups = [sorted(each.values(), key=lambda d: bool(d.release)) for each in by_key.values()]
        return Plan(groups, {each: reasons[each] for each in old if each in reasons}, len(in_line))

    def run(self) -> Iterator[Doomed]:
        """Carry out the plan, and yield each image once it is deleted."""
        newest = self.history.newest_release()
        for group in self.plan.by_key:
            for each in group:
                self._remember(each, {other.digest for other in group})
            if replace(self.history).newest_release() != newest:  # It may be of an old image.
                yield from replace(self, history=replace(self.history)).run()
                return
            for each in group:
                deleting.delete(self.history.registry, self._image(each.digest), each.tags)
                if each.release:
                    self._mark(each.digest, each.key)
                yield each
        self._sweep()

    @cached_property
    def _entries(self) -> list[tuple[Record, bool]]:
        return list(self.history.with_deletions(expected=1 << 30))

    @cached_property
    def _tags(self) -> Sequence[str]:
        return self.history.registry.tags(self.history.repository)

    @cached_property
    def _remembered(self) -> list[Record]:
        return self.history.entries("result")

    def _candidates_of(self, keys: set[str]) -> dict[str, dict[str, list[str]]]:
        """Return the uploads of each key, each with its tags."""
        listed = filter(None, map(_CANDIDATE.fullmatch, self._tags))
        key_of = {each[0]: each[1] for each in listed if each[1] in keys}
        found: dict[str, dict[str, list[str]]] = {}
        for tag, digest in self._named(list(key_of)).items():
            found.setdefault(key_of[tag], {}).setdefault(digest, []).append(tag)
        return found

    def _key_of(self, release: Record) -> str:
        if release.key:
            return release.key
        image = self.history.registry.inspect(self._image(release.digest), published.PLATFORM)
        return image.labels.get(KEY_LABEL, "") if image else ""  # Format 1 did not record it.

    def _remember(self, doomed: Doomed, builds: set[str]) -> None:
        """Store in the history what stands against the image, and what it holds."""
        image = Attachments(self.history.registry, self._image(doomed.digest))
        records = image.read_records()
        if withdrawals := ledger.withdrawals(records):  # A rollback may have been cut short.
            known = {each.run for each in self.history.entries("withdrawal")}
            for withdrawal in (each for each in withdrawals if each.run not in known):
                self.history.append(withdrawal)

        checks = ledger.verdict(doomed.digest, records).checks
        entries = [verdicts.as_entry(key, each) for key, each in checks.items()]
        against = ["fail", "unknown"]
        if any(each.replaced_by in builds for each in records):
            against = []  # Its replacement has taken them over, and may have cleared them.
        elif self._gone([doomed.digest]):
            against = ["fail"]  # Records that went with the image leave every check in doubt.
        failures = tuple(each for each in entries if each.result in against)
        # Even with no failure, the entry leads a second run to an image that has no other.
        # Before format 3, a release's own record did not say what the image holds.
        has_entry = doomed.release and doomed.release.contents
        stored = [set(each.checks) for each in self._remembered if each.digest == doomed.digest]
        if (failures or not has_entry) and not any(set(failures) <= each for each in stored):
            held = contents.summed_up(image, records) if doomed.release and not has_entry else None
            author = self._author(doomed.key)
            record = author.record("result", doomed.digest, checks=failures, contents=held)
            self.history.append(record)
            self._remembered.append(record)

    def _mark(self, digest: str, key: str) -> None:
        self.history.append(self._author(key).record("deletion", digest))

    def _sweep(self) -> None:
        """Delete what is left beside the images that this run or an earlier one has deleted."""
        registry = self.history.registry
        now = {each.digest for group in self.plan.by_key for each in group}
        released = {release.digest: is_deleted for release, is_deleted in reversed(self._entries)}
        remembered = {each.digest: each.key for each in self._remembered}
        left: dict[str, list[str]] = {}
        for tag in filter(None, map(_BESIDE_AN_IMAGE.fullmatch, self._tags)):
            left.setdefault(f"sha256:{tag[1]}", []).append(tag[0])
        # One that exists has been built again.
        earlier = [each for each in left if released.get(each, each in remembered)]
        for digest in sorted(now | self._gone(earlier)):
            image = self._image(digest)
            is_of_format_1 = own_tags.beside(image, own_tags.RELEASES).target in self._tags
            if is_of_format_1 and digest not in now and digest not in released:
                self._mark(digest, remembered[digest])  # It left the history with its tags.
            for referrer in (
                *notes.attached(registry, image),
                *signatures.referrers(registry, image),
            ):
                deleting.delete(registry, image.at(referrer))
            for manifest, tags in deleting.by_digest(self._named(left.get(digest, ()))).items():
                deleting.delete(registry, image.at(manifest), tags)

    def _gone(self, digests: Sequence[str]) -> set[str]:
        found = for_each(self.history.registry.digest, map(self._image, digests))
        return set(digests).difference(found)

    def _named(self, tags: Sequence[str]) -> dict[str, str]:
        return deleting.digests_of(self.history.registry, self.history.repository, tags)

    def _image(self, digest: str) -> Reference:
        return self.history.repository.at(digest)

    def _author(self, key: str) -> Author:
        return Author(self.history.recipe, key, self.host, (), Revision(None))
