"""One recipe's candidates in its repository: finding, uploading and updating them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError, RecipeError, RegistryError, UsageError
from imagebuild.oci.interface import Registry
from imagebuild.oci.reference import Reference
from imagebuild.recipe.stack import Stack
from imagebuild.recipe.tags import Destination, ImageInfo
from imagebuild.release import own_tags, sbom, verdicts
from imagebuild.release.attachments import Attachments, timestamp
from imagebuild.release.promotion import Promotion
from imagebuild.release.records import Verdict
from imagebuild.results.recipe_result import CheckResult, Release
from imagebuild.results.tier import Tier
from imagebuild.steps import keys
from imagebuild.tasks import TaskLog
from imagebuild.text import excerpt


@dataclass(frozen=True)
class Candidate:
    """An image that imagebuild has uploaded, whether or not it has passed its checks."""

    image: Reference
    """The image, by digest."""
    subject: ImageInfo
    """What the image's labels say about it."""
    verdict: Verdict
    ids: tuple[str, ...]
    """The ids that the image can have in an engine."""


@dataclass(frozen=True)
class Releaser:
    """Access to the candidates of one stack."""

    stack: Stack
    destination: Destination
    tasks: TaskLog

    @cached_property
    def repository(self) -> Reference:
        return self.destination.repository_of(self.stack)

    def by_key(self, key: str) -> Candidate | None:
        """Return the candidate with this key, if there is one."""
        found = self._find(own_tags.candidate(self.repository, key))
        return found if found and found.subject.key == key else None

    def by_digest(self, digest: str) -> Candidate:
        """Return the candidate with this digest. Raise an error unless it is of this recipe."""
        image = self.repository.at(digest)
        found = self._find(image)
        if found is None:
            raise RegistryError(
                f"{image} is not in the registry, or was not built by imagebuild",
                remedy="Take the digest from the output of `imagebuild build --candidate`.",
            )
        if found.subject.recipe != self.stack.name:
            raise UsageError(
                f"{image} is an image of {found.subject.recipe}, not of {self.stack.name}"
            )
        return found

    def last_inputs(self) -> Mapping[str, Mapping[str, str]]:
        """Return the inputs of each step of the image that has the first release tag."""
        # These only explain why a step is rebuilt, so an error is not worth stopping for.
        # For example, the tag may need a variable that only the release job sets.
        with suppress(RecipeError, RegistryError):
            first_tag = self.repository.tagged(self.destination.tags_of(self.stack)[0])
            image = self._with_latest_date(first_tag)
            if found := self._registry.inspect(image, self.stack.base.platform):
                return keys.recorded_inputs(found.labels)
        return {}

    def upload(self, image: str, key: str, *, aside: bool) -> Candidate:
        """Push the image. If `aside`, use a temporary tag and leave the candidate tag unchanged."""
        if aside:
            tag = own_tags.staging(self.repository, key)
        else:
            tag = own_tags.candidate(self.repository, key)
        with (
            self.tasks.start("push", self.repository.repository) as task,
            self.tasks.exclusively(key, task),
        ):
            digest = self.tasks.services.engine.push(image, tag, task.output)
        return self.by_digest(digest)

    def put_forward(self, candidate: Candidate) -> None:
        """Move the candidate tag to an image that was uploaded under a temporary tag."""
        tag = own_tags.candidate(self.repository, candidate.subject.key)
        self._registry.copy(candidate.image, tag)

    def has_sbom(self, image: Reference) -> bool:
        return Attachments(self._registry, image).has_sbom()

    def store_sbom(self, candidate: Candidate, local_name: str) -> None:
        """List the packages in the engine's image `local_name`, and store the candidate's SBOM.

        Call this before `record`, so that every verified digest has an SBOM.
        """
        with self.tasks.start("sbom") as task:
            if self.tasks.services.engine.run(local_name, sbom.job(), task.output).status != 0:
                raise CheckError(
                    "cannot list the image's packages for its SBOM",
                    where=task.log,
                    details=excerpt.of_failure(task.lines(), tail=5),
                    remedy="Check that the image's dpkg or rpm database is not damaged.",
                )
            manifest = candidate.subject.manifest
            content = sbom.render(manifest, candidate.image.target, task.lines(), timestamp())
        Attachments(self._registry, candidate.image).write_sbom(content)

    def record(
        self, candidate: Candidate, checks: Sequence[Check], results: Sequence[CheckResult]
    ) -> Candidate:
        """Add the results to the stored verdict, and return the candidate with the new verdict."""
        attachments = Attachments(self._registry, candidate.image)
        # Read the verdict again: another machine may have run another tier in the meantime.
        verdict = verdicts.with_results(attachments.read_verdict(), checks, results, timestamp())
        attachments.write_verdict(verdict)
        return replace(candidate, verdict=verdict)

    def promote(
        self,
        candidate: Candidate,
        checks: Sequence[Check],
        allowed: Collection[Tier],
        to: Reference | None = None,
    ) -> Release:
        """Release the candidate in its own repository, or in `to`.

        `allowed` names the tiers that may be skipped.
        """
        target = (to or self.repository).at(candidate.image.target)
        names = self.destination.tags_of(self.stack, candidate.subject)
        tags = [target.tagged(name) for name in names]
        if self.destination.if_changed:
            # An image that the latest dated tags already name gets no new ones.
            latest = [self._with_latest_date(tag) for tag in tags]
            if all(self._registry.digest(tag) == target.digest for tag in latest):
                tags = latest
        immutable_tag = own_tags.immutable(target, self.stack.name)
        promotion = Promotion(candidate.image, target, tags, immutable_tag, self.tasks)
        return promotion.run(checks, candidate.verdict, allowed)

    @property
    def _registry(self) -> Registry:
        return self.tasks.services.registry

    def _with_latest_date(self, tag: Reference) -> Reference:
        """Return the newest existing tag that differs from `tag` only in date, or else `tag`."""
        if self.destination.date not in tag.target:
            return tag
        return tag.tagged(self.destination.latest_like(tag.target, self._registry.tags(tag)))

    def _find(self, reference: Reference) -> Candidate | None:
        found = self._registry.inspect(reference, self.stack.base.platform)
        if found is None:
            return None
        info = ImageInfo.of_labels(found.labels)
        if info is None:
            return None
        image = reference.at(found.digest)
        verdict = Attachments(self._registry, image).read_verdict()
        return Candidate(image, info, verdict, (found.id, found.digest))


def stored_sbom(image: Reference, registry: Registry) -> bytes:
    """Return the SBOM of an image that is given by tag or digest, or raise RegistryError."""
    digest = registry.digest(image)
    if digest is None:
        raise RegistryError(f"there is no image {image}", remedy="Check its name and its tag.")
    content = Attachments(registry, image.at(digest)).read_sbom()
    if content is None:
        remedy = "imagebuild stores one when it uploads an image, and `promote --to` copies it."
        raise RegistryError(f"{image} has no SBOM", remedy=remedy)
    return content
