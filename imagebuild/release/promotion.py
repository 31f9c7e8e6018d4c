"""Promoting an image: applying the release rule, signing the image, and moving tags to it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from imagebuild.checks.definitions import Check
from imagebuild.errors import Problem, RegistryError, UsageError
from imagebuild.events import Noted, Warned
from imagebuild.oci.downloads import pull_bytes
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.recipe.stack import Stack
from imagebuild.recipe.tags import is_write_once
from imagebuild.release import (
    carrying,
    contents,
    ledger,
    overtaking,
    own_tags,
    pruned,
    rule,
    verdicts,
)
from imagebuild.release.attachments import Attachments
from imagebuild.release.baseline import Baseline
from imagebuild.release.history import ReleaseLog
from imagebuild.release.recording import Author
from imagebuild.release.records import Record
from imagebuild.release.rule import Decision
from imagebuild.results.recipe_result import ReleaseTags
from imagebuild.results.tier import Tier
from imagebuild.sources import git
from imagebuild.tasks import TaskLog

_TO_VERIFY = (
    "Run `imagebuild verify` for this digest on a host that can run them. "
    "For a check that the recipe no longer has, run it from the commit that built the image."
)


@dataclass(frozen=True)
class Promotion:
    """The release of one candidate."""

    stack: Stack
    source: Attachments
    """The candidate, in a registry or in an archive."""
    target: Reference
    """The same digest in the repository to release into. It may be the source itself."""
    tags: Sequence[Reference]
    checks: Sequence[Check]
    allow_skip: Collection[Tier]
    author: Author
    tasks: TaskLog
    checkout: Path | None = None
    """The folder of the recipes. Tags that a later commit of them has released stay as they are."""
    baseline: Baseline | None = None
    kind: Literal["release", "rollback"] = "release"
    reinstate: bool = False
    """Whether to lift any withdrawal of the image."""
    withdraw: Record | None = None
    """The withdrawal of the image that a rollback leaves."""

    def run(self, known: Sequence[Record]) -> ReleaseTags:
        """Release the candidate, or raise CheckError if the release rule forbids it.

        `known` are its records as they were last read. The tags move last, so that a tag never
        names an image whose release is not on the record, however the run ends.
        """
        immutable_tag = own_tags.immutable(self.target, self.author.recipe)
        before = {tag: self._registry.digest(tag) for tag in (*self.tags, immutable_tag)}
        to_move = [tag for tag, digest in before.items() if digest != self.target.digest]
        for tag in to_move:
            if before[tag] and tag in self.tags and is_write_once(tag.target, self.stack):
                raise write_once_error(tag, before[tag])

        download = self._pull_bytes([before[tag] for tag in to_move])
        history = ReleaseLog(self._registry, self.target, self.author.recipe)
        # A check may have failed on another machine since `known` was read.
        is_at_stake = to_move or self._origin or self.reinstate
        records = self._read_again(history) if is_at_stake else known
        if self.kind == "release" and self.target.digest not in before.values():
            # Any release on its record was cut short before a tag moved, so it never shipped.
            records = [each for each in records if each.kind not in ledger.RELEASE_KINDS]
        lifts = self._lifts(records)
        decision = self._decide([*records, *lifts])
        previous = {str(tag): before[tag] for tag in self.tags}
        if commit := self._newer_commit({tag: before[tag] for tag in to_move}, history):
            return ReleaseTags(previous=previous, newer_commit=commit)
        emit = self.tasks.services.emit
        baseline = self.baseline and self.baseline.enforce(records, self.stack, history, emit)
        if self._origin:
            self._copy(self._origin, history, with_image=bool(to_move))
        self._sign()

        for lift in lifts:
            history.add(lift)
        if to_move and self.withdraw:
            history.add(self.withdraw)
        is_news = not self._is_on_record(history) if to_move else self._is_revert(history)
        if is_news:
            self._record(history, records, decision, before)
        for tag in to_move:
            self._registry.copy(self.target, tag)
            was = f"; it was {before[tag]}" if before[tag] else ""
            emit(Noted(f"{tag} is now {self.target.digest}{was}"))
        return ReleaseTags(
            tags=list(map(str, self.tags)),
            immutable_tag=str(immutable_tag),
            allowed_skips=list(decision.skipped_tiers),
            published=bool(to_move),
            previous=previous,
            pull_bytes=download,
            withdrew=self.withdraw.digest if self.withdraw else None,
            baseline=str(baseline) if baseline else None,
        )

    @property
    def _registry(self) -> Registry:
        return self.tasks.services.registry

    @cached_property
    def _origin(self) -> ReleaseLog | None:
        """The history of the place that the candidate comes from, unless that is the target."""
        source = self.source
        if source.registry is self._registry and source.image == self.target:
            return None
        return ReleaseLog(source.registry, source.image, self.author.recipe)

    def _pull_bytes(self, left: Sequence[str | None]) -> int | None:
        """Return what a node must download that has the first digest which the tags leave."""
        with suppress(RegistryError):  # It is only for the summary.
            if digest := next(filter(None, left), None):
                has = self._registry.inspect(self.target.at(digest), self.stack.base.platform)
                wants = self.source.registry.inspect(self.source.image, self.stack.base.platform)
                if has and wants:
                    return pull_bytes(has.sized_layers, wants.sized_layers)
        return None

    def _read_again(self, history: ReleaseLog) -> list[Record]:
        """Return the records that the release must answer to, from both places."""
        records = list(Attachments(self._registry, self.target).read_records())
        entries = history.entries(*ledger.WITHDRAWAL_KINDS)
        if self._origin:
            records += pruned.of_deleted_copy(history, self.target)
            # A release in another repository is no release in this one.
            at_source = self.source.read_records()
            records += (each for each in at_source if each.kind not in ledger.RELEASE_KINDS)
            entries += self._origin.entries(*ledger.WITHDRAWAL_KINDS)
        own = ledger.covering(ledger.withdrawals(entries), self.target.digest, self.author.key)
        # A reinstatement that was cut short may be beside the image and not yet in the history.
        still_listed = {each.run for each in own}
        records = [
            each
            for each in records
            if each.kind != "reinstatement" or still_listed.isdisjoint(each.after)
        ]
        return [*records, *own]

    def _lifts(self, records: Sequence[Record]) -> list[Record]:
        """Return the record that lifts the image's withdrawals, if that was asked for."""
        runs = tuple(sorted({each.run for each in ledger.withdrawals(records)}))
        if self.reinstate and runs:
            return [self.author.record("reinstatement", self.target.target, after=runs)]
        return []

    def _decide(self, records: Sequence[Record]) -> Decision:
        verdict = ledger.verdict(self.target.target, records)
        decision = rule.decide(self.checks, verdict, self.allow_skip)
        rule.enforce(decision, _TO_VERIFY)
        required = {entry.hash for entry in decision.answers_for}
        for check, result in verdicts.unpassed(verdict, self.checks):
            if check.hash not in required:
                what = "has failed" if result.result == "fail" else "has not run"
                message = f"check '{check.title}' {what} on this digest"
                note = "It is released again on the checks that it shipped under."
                self.tasks.services.emit(Warned(Problem(message, remedy=note)))
        return decision

    def _newer_commit(
        self, to_move: Mapping[Reference, str | None], history: ReleaseLog
    ) -> str | None:
        """Return the commit that has overtaken this checkout, if one has, and say so."""
        if self.kind == "rollback" or self.checkout is None:
            return None
        emit = self.tasks.services.emit
        present = {tag: digest for tag, digest in to_move.items() if digest}
        commit = overtaking.newer_commit(self.checkout, present, history, emit)
        if commit:
            message = (
                f"the tags of {self.author.recipe} stay as they are: "
                f"their release is of commit {commit[:7]}, which is newer than this checkout"
            )
            remedy = "To go back, revert that commit, or run `imagebuild rollback`."
            emit(Warned(Problem(message, remedy=remedy)))
        return commit

    def _is_revert(self, history: ReleaseLog) -> bool:
        if self.kind == "rollback" or self.checkout is None:
            return False
        present = dict.fromkeys(self.tags, self.target.target)
        return overtaking.is_revert(self.checkout, present, history)

    def _copy(self, origin: ReleaseLog, history: ReleaseLog, *, with_image: bool) -> None:
        """Give the target what it lacks of the image and its proof."""
        with self.tasks.start("copy", self.target.repository):
            if with_image:
                self._registry.copy(self.source.image, self.target, self.source.registry)
            carrying.carry_proof(self.source, Attachments(self._registry, self.target))
            carrying.carry_withdrawals(origin, history)

    def _sign(self) -> None:
        if signer := self.tasks.services.signer:
            beside = Attachments(self._registry, self.target)
            sbom = beside.read_document(own_tags.SBOM)
            provenance = beside.read_document(own_tags.PROVENANCE)
            with self.tasks.start("sign", str(self.target)) as task:
                signer.sign(self.target, sbom, task.output, provenance)

    def _is_on_record(self, history: ReleaseLog) -> bool:
        """Tell whether a run that was cut short has recorded this release."""
        newest = history.newest_release()
        tags = {tag.target for tag in self.tags}
        return bool(newest and newest.digest == self.target.digest and newest.tags.keys() == tags)

    def _record(
        self,
        history: ReleaseLog,
        records: Sequence[Record],
        decision: Decision,
        before: Mapping[Reference, str | None],
    ) -> None:
        release = self.author.record(
            self.kind,
            self.target.target,
            after=ledger.what_was_read(records),
            checks=decision.answers_for,
            tags={tag.target: before[tag] for tag in self.tags},
            checkout=git.head(self.checkout) if self.checkout else None,
            allowed_skips=decision.skipped_tiers,
            signed=bool(self.tasks.services.signer),
            contents=contents.summed_up(Attachments(self._registry, self.target), records),
        )
        history.add(release)


def write_once_error(tag: Reference, digest: str | None) -> UsageError:
    return UsageError(
        f"{tag} is write-once, and already names another image",
        details=[f"it names {digest}"],
        remedy="Release this image under a new tag, or take the tag out of `publish.write_once`.",
    )
