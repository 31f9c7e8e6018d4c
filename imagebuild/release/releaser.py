"""Candidates in a registry: uploading one, recording its checks, and moving tags to it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError, RecipeError, RegistryError, UsageError
from imagebuild.events import Noted
from imagebuild.oci.interface import Registry
from imagebuild.oci.reference import Reference
from imagebuild.recipe import tags
from imagebuild.recipe.stack import Stack
from imagebuild.release import own_tags, sbom, verdicts
from imagebuild.release.records import Released, Releases, Verdict
from imagebuild.results.recipe_result import CheckResult, Release
from imagebuild.results.tier import Tier
from imagebuild.steps import keys
from imagebuild.tasks import TaskLog
from imagebuild.text import excerpt

_TO_VERIFY = "Run `imagebuild verify` for this digest on a host that can run them."


@dataclass(frozen=True)
class Candidate:
    image: Reference
    """By digest."""
    subject: tags.ImageInfo
    verdict: Verdict
    ids: tuple[str, ...]
    """What an engine may know it by."""


@dataclass(frozen=True)
class Releaser:
    stack: Stack
    destination: tags.Destination
    tasks: TaskLog

    @cached_property
    def repository(self) -> Reference:
        return self.destination.repository_of(self.stack)

    def by_key(self, key: str) -> Candidate | None:
        found = self._candidate(own_tags.candidate(self.repository, key))
        return found if found and found.subject.key == key else None

    def last_inputs(self) -> Mapping[str, Mapping[str, str]]:
        """What the steps of the image under the first release tag were made from."""
        # The tag may need a value that only the release job has, and this only explains a build.
        with suppress(RecipeError, RegistryError):
            image = self._latest(self.repository.tagged(self.destination.tags_of(self.stack)[0]))
            if found := self.tasks.services.registry.inspect(image, self.stack.base.platform):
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

    def upload(self, image: str, key: str, *, aside: bool) -> Candidate:
        """`aside` leaves the key's candidate what it is, until `put_forward`."""
        services, tag = (
            self.tasks.services,
            own_tags.candidate(self.repository, key + "-next" * aside),
        )
        with (
            self.tasks.start("push", self.repository.repository) as task,
            self.tasks.exclusively(key, task),
        ):
            digest = services.engine.push(image, tag, task.output)
        return self.by_digest(digest)

    def put_forward(self, candidate: Candidate) -> None:
        tag = own_tags.candidate(self.repository, candidate.subject.key)
        self.tasks.services.registry.copy(candidate.image, tag)

    def has_sbom(self, image: Reference) -> bool:
        return self.tasks.services.registry.digest(own_tags.beside(image, "sbom")) is not None

    def store_sbom(self, candidate: Candidate, local_name: str) -> None:
        """Do this before `record`, and no verified digest is without one."""
        with self.tasks.start("sbom") as task:
            if self.tasks.services.engine.run(local_name, sbom.job(), task.output).status != 0:
                raise CheckError(
                    "cannot list the image's packages",
                    where=task.log,
                    details=excerpt.of_failure(task.lines(), tail=5),
                    remedy="Is its package database damaged?",
                )
            described, digest = candidate.subject.manifest, candidate.image.target
            content = sbom.render(described, digest, task.lines(), _now())
        place = own_tags.beside(candidate.image, "sbom")
        self.tasks.services.registry.write_document(place, sbom.MEDIA_TYPE, content)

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
        registry = self.tasks.services.registry
        image = (to or self.repository).at(candidate.image.target)
        wanted = [
            image.tagged(tag) for tag in self.destination.tags_of(self.stack, candidate.subject)
        ]
        if self.destination.if_changed:
            latest = [*map(self._latest, wanted)]
            wanted = latest if all(registry.digest(t) == image.digest for t in latest) else wanted
        immutable = own_tags.immutable(image, self.stack.name)
        to_move = [tag for tag in (immutable, *wanted) if registry.digest(tag) != image.digest]
        skipped = _released_without(candidate.verdict, checks, allowed)

        if image != candidate.image:
            self._copy(candidate.image, image, is_there=not to_move)
        if to_move:
            # A check may have failed since the verdict was read.
            skipped = _released_without(self._read(Verdict, image), checks, allowed)
        if signer := self.tasks.services.signer:
            with self.tasks.start("sign", str(image)) as task:
                signer.sign(
                    image, registry.read_document(own_tags.beside(image, "sbom")), task.output
                )
        if to_move:
            earlier = self._read(Releases, image)
            record = Released(tags=tuple(map(str, wanted)), allowed_skips=skipped, at=_now())
            self._store(image, earlier.model_copy(update={"releases": (*earlier.releases, record)}))
        for tag in to_move:
            registry.copy(image, tag)
            self.tasks.services.emit(Noted(f"{tag} is now {image.digest}"))
        return Release(tuple(map(str, wanted)), str(immutable), skipped, changed=bool(to_move))

    def _copy(self, image: Reference, target: Reference, *, is_there: bool) -> None:
        """The image, and all that the registry holds about it."""
        registry = self.tasks.services.registry
        if not is_there:
            registry.copy(image, target)
            self._store(
                target, verdicts.joined(self._read(Verdict, target), self._read(Verdict, image))
            )
        if self.has_sbom(image) and not self.has_sbom(target):
            registry.copy(own_tags.beside(image, "sbom"), own_tags.beside(target, "sbom"))
        registry.copy_signatures(image, target)

    def _latest(self, tag: Reference) -> Reference:
        if self.destination.date not in tag.target:
            return tag
        existing = self.tasks.services.registry.tags(tag)
        return tag.tagged(self.destination.latest_like(tag.target, existing))

    def _candidate(self, reference: Reference) -> Candidate | None:
        found = self.tasks.services.registry.inspect(reference, self.stack.base.platform)
        if not (found and (subject := tags.ImageInfo.of_labels(found.labels))):
            return None
        image = reference.at(found.digest)
        return Candidate(image, subject, self._read(Verdict, image), (found.id, found.digest))

    def _read(self, kind: type[verdicts.Stored], image: Reference) -> verdicts.Stored:
        stored = self.tasks.services.registry.read_document(
            own_tags.beside(image, kind.__name__.lower())
        )
        return verdicts.parse(kind, stored, image.target)

    def _store(self, image: Reference, stored: Verdict | Releases) -> None:
        kind = type(stored).__name__.lower()
        media_type = f"application/vnd.imagebuild.{kind}.v1+json"
        self.tasks.services.registry.write_document(
            own_tags.beside(image, kind), media_type, verdicts.render(stored)
        )


def stored_sbom(image: Reference, registry: Registry) -> bytes:
    if (digest := registry.digest(image)) is None:
        raise RegistryError(f"there is no image {image}", remedy="Check its name and its tag.")
    if (stored := registry.read_document(own_tags.beside(image.at(digest), "sbom"))) is None:
        remedy = "imagebuild stores one when it uploads an image, and `promote --to` copies it."
        raise RegistryError(f"{image} has no SBOM", remedy=remedy)
    return stored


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
