"""Promoting an image: applying the release rule, signing the image, and moving tags to it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from imagebuild.checks.definitions import Check
from imagebuild.events import Noted
from imagebuild.oci.reference import Reference
from imagebuild.release import own_tags, rule, verdicts
from imagebuild.release.attachments import Attachments, timestamp
from imagebuild.release.records import Released, Verdict
from imagebuild.results.recipe_result import Release
from imagebuild.results.tier import Tier
from imagebuild.tasks import TaskLog

_TO_VERIFY = "Run `imagebuild verify` for this digest on a host that can run them."


@dataclass(frozen=True)
class Promotion:
    """The release of one candidate."""

    source: Reference
    """The candidate, by digest."""
    target: Reference
    """The same digest in the repository to release into. It may equal `source`."""
    tags: Sequence[Reference]
    immutable_tag: Reference
    tasks: TaskLog

    def run(
        self, checks: Sequence[Check], verdict: Verdict, allow_skip: Collection[Tier]
    ) -> Release:
        """Release the candidate, or raise CheckError if the release rule forbids it.

        The tags move last, so an interrupted run leaves every tag on a verified digest.
        """
        registry = self.tasks.services.registry
        attachments = Attachments(registry, self.target)
        all_tags = (self.immutable_tag, *self.tags)
        to_move = [tag for tag in all_tags if registry.digest(tag) != self.target.digest]

        decision = rule.decide(checks, verdict, allow_skip)
        rule.enforce(decision, _TO_VERIFY)
        if self.target != self.source:
            if to_move:
                self._copy_image_and_verdict()
            self._copy_sbom_and_signatures()
        if to_move:
            # A check may have failed on another machine since `verdict` was read.
            decision = rule.decide(checks, attachments.read_verdict(), allow_skip)
            rule.enforce(decision, _TO_VERIFY)

        if signer := self.tasks.services.signer:
            with self.tasks.start("sign", str(self.target)) as task:
                signer.sign(self.target, attachments.read_sbom(), task.output)

        names = tuple(str(tag) for tag in self.tags)
        skipped = decision.skipped_tiers
        if to_move:
            attachments.add_release(Released(tags=names, allowed_skips=skipped, at=timestamp()))
        for tag in to_move:
            registry.copy(self.target, tag)
            self.tasks.services.emit(Noted(f"{tag} is now {self.target.digest}"))
        return Release(names, str(self.immutable_tag), skipped, changed=bool(to_move))

    def _copy_image_and_verdict(self) -> None:
        """Copy the image to the target, and merge its verdict with any that is there."""
        registry = self.tasks.services.registry
        registry.copy(self.source, self.target)
        source = Attachments(registry, self.source)
        target = Attachments(registry, self.target)
        target.write_verdict(verdicts.joined(target.read_verdict(), source.read_verdict()))

    def _copy_sbom_and_signatures(self) -> None:
        registry = self.tasks.services.registry
        source = Attachments(registry, self.source)
        target = Attachments(registry, self.target)
        if source.has_sbom() and not target.has_sbom():
            registry.copy(
                own_tags.beside(self.source, own_tags.SBOM),
                own_tags.beside(self.target, own_tags.SBOM),
            )
        registry.copy_signatures(self.source, self.target)
