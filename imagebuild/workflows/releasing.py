"""Candidates in a registry: uploading one, recording its checks, and moving tags to it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from imagebuild.core import keys, tags, verdicts
from imagebuild.core.checks import Check
from imagebuild.errors import RecipeError, RegistryError, UsageError
from imagebuild.model.event import Noted
from imagebuild.model.reference import Reference
from imagebuild.model.result import CheckResult, Release
from imagebuild.model.stack import Stack
from imagebuild.model.tier import Tier
from imagebuild.model.verdict import Released, Releases, Verdict
from imagebuild.workflows.tasks import Tasks

_TO_VERIFY = "Run `imagebuild verify` for this digest on a host that can run them."


@dataclass(frozen=True)
class Candidate:
    image: Reference
    """By digest."""
    subject: tags.Subject
    verdict: Verdict


@dataclass(frozen=True)
class Releaser:
    stack: Stack
    destination: tags.Destination
    tasks: Tasks

    @cached_property
    def repository(self) -> Reference:
        return self.destination.repository_of(self.stack)

    def by_key(self, key: str) -> Candidate | None:
        found = self._candidate(tags.candidate(self.repository, key))
        return found if found and found.subject.key == key else None

    def last_inputs(self) -> Mapping[str, Mapping[str, str]]:
        """What the steps of the image under the first release tag were made from."""
        with suppress(RecipeError):  # the tag needs a value that only the release job has
            image = self.repository.tagged(self.destination.tags_of(self.stack)[0])
            if found := self.tasks.ports.registry.inspect(image, self.stack.base.platform):
                return keys.recorded_inputs(found.labels)
        return {}

    def by_digest(self, digest: str) -> Candidate:
        image = self.repository.at(digest)
        found = self._candidate(image)
        if found is None:
            remedy = "Take the digest from the output of `imagebuild build --candidate`."
            raise RegistryError(
                f"{image} is not there, or imagebuild did not make it", remedy=remedy
            )
        if found.subject.recipe != self.stack.name:
            raise UsageError(
                f"{image} is an image of {found.subject.recipe}, not of {self.stack.name}"
            )
        return found

    def upload(self, image: str, key: str) -> Candidate:
        ports = self.tasks.ports
        with (
            self.tasks.start("push", self.repository.repository) as task,
            self.tasks.exclusively(key, task),
        ):
            digest = ports.engine.push(image, tags.candidate(self.repository, key), task.output)
        return self.by_digest(digest)

    def record(
        self, candidate: Candidate, checks: Sequence[Check], results: Sequence[CheckResult]
    ) -> Candidate:
        # Read again: another machine may have run another tier in the meantime.
        held = self._read(Verdict, candidate.image)
        verdict = verdicts.with_results(held, checks, results, _now())
        self._store(candidate.image, verdict)
        return replace(candidate, verdict=verdict)

    def promote(
        self,
        candidate: Candidate,
        checks: Sequence[Check],
        allowed: Collection[Tier],
        to: Reference | None = None,
    ) -> Release:
        """The tags move last, so a run that is cut off leaves each on a verified digest."""
        registry = self.tasks.ports.registry
        image = (to or self.repository).at(candidate.image.target)
        wanted = [
            image.tagged(tag) for tag in self.destination.tags_of(self.stack, candidate.subject)
        ]
        immutable = tags.immutable(image, self.stack.name)
        to_move = [tag for tag in (immutable, *wanted) if registry.digest(tag) != image.digest]
        skipped = _released_without(candidate.verdict, checks, allowed)

        if to_move and image != candidate.image:
            registry.copy(candidate.image, image)
            self._store(
                image,
                verdicts.joined(self._read(Verdict, image), self._read(Verdict, candidate.image)),
            )
        if to_move:
            # A check may have failed since the verdict was read.
            skipped = _released_without(self._read(Verdict, image), checks, allowed)
            earlier = self._read(Releases, image)
            record = Released(tags=tuple(map(str, wanted)), allowed_skips=skipped, at=_now())
            self._store(image, earlier.model_copy(update={"releases": (*earlier.releases, record)}))
        for tag in to_move:
            registry.copy(image, tag)
            self.tasks.ports.emit(Noted(f"{tag} is now {image.digest}"))
        return Release(tuple(map(str, wanted)), str(immutable), skipped, changed=bool(to_move))

    def _candidate(self, reference: Reference) -> Candidate | None:
        found = self.tasks.ports.registry.inspect(reference, self.stack.base.platform)
        if not (found and (subject := tags.Subject.of_labels(found.labels))):
            return None
        image = reference.at(found.digest)
        return Candidate(image, subject, self._read(Verdict, image))

    def _read(self, kind: type[verdicts.Stored], image: Reference) -> verdicts.Stored:
        stored = self.tasks.ports.registry.read_document(tags.beside(image, kind.__name__.lower()))
        return verdicts.parse(kind, stored, image.target)

    def _store(self, image: Reference, stored: Verdict | Releases) -> None:
        kind = type(stored).__name__.lower()
        media_type = f"application/vnd.imagebuild.{kind}.v1+json"
        self.tasks.ports.registry.write_document(
            tags.beside(image, kind), media_type, verdicts.render(stored)
        )


def _released_without(
    verdict: Verdict, checks: Sequence[Check], allowed: Collection[Tier]
) -> tuple[Tier, ...]:
    """The tiers that a release would go without. Raises CheckError if there can be none."""
    results = verdicts.results(verdict, checks)
    verdicts.require_sufficient(results, allowed, _TO_VERIFY)
    verdicts.require_no_failure_left_behind(verdict, results)
    return verdicts.skips_used(results)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
