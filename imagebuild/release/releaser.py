"""One recipe's candidates in its repository: finding, uploading and updating them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from imagebuild.checks import definitions
from imagebuild.checks.definitions import Check
from imagebuild.engine.images import id_of
from imagebuild.errors import CheckError, RecipeError, RegistryError, UsageError
from imagebuild.oci.archive import Archive
from imagebuild.oci.names import KEY_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import ImmutableTag
from imagebuild.oci.registry import Registry
from imagebuild.pin_types import Pins
from imagebuild.recipe.revision import Revision
from imagebuild.recipe.stack import Stack
from imagebuild.recipe.tags import Destination, ImageInfo, is_write_once
from imagebuild.release import own_tags, provenance, pruned, published, revisions, sbom
from imagebuild.release.attachments import Attachments
from imagebuild.release.baseline import Baseline
from imagebuild.release.checkout import Checkout
from imagebuild.release.history import ReleaseLog
from imagebuild.release.promotion import Promotion, write_once_error
from imagebuild.release.published import Candidate
from imagebuild.release.recording import Author, Recording, timestamp
from imagebuild.release.records import Record
from imagebuild.results.recipe_result import ReleaseTags
from imagebuild.results.tier import Tier
from imagebuild.steps import keys
from imagebuild.tasks import TaskLog
from imagebuild.text import excerpt


@dataclass(frozen=True)
class Releaser:
    """Access to the candidates of one stack."""

    stack: Stack
    destination: Destination
    tasks: TaskLog
    checkout: Checkout | None = None
    """The files and options that the stack comes from."""
    baseline: Baseline | None = None
    archive: Archive | None = None
    """Holds the candidate, if the repository does not."""

    @cached_property
    def repository(self) -> Reference:
        return self.destination.repository_of(self.stack)

    def by_key(self, key: str) -> Candidate | None:
        """Return the newest candidate with this key, if there is one."""
        found = self._find(own_tags.candidate(self.repository, key))
        seen = set()
        while found and found.image not in seen:
            seen.add(found.image)
            replacements = [each for each in found.records if each.replaced_by]
            if replacements:
                newest = max(replacements, key=lambda each: (each.at, each.run))
                found = self._find(self.repository.at(newest.replaced_by or "")) or found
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
            what = self.archive.path if self.archive else image
            raise UsageError(
                f"{what} is an image of {found.subject.recipe}, not of {self.stack.name}"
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

    def require_as_described(self, key: Callable[[], str]) -> None:
        """Raise UsageError if this run's options would take the recipe's tags to another image."""
        if self._checkout_with_options:
            self._require_no_overrides(self.revision_here(key()))

    def require_free_tags(self, key: str) -> None:
        """Raise UsageError if a write-once tag of the release already names another key."""
        info = replace(ImageInfo.of_stack(self.stack), key=key, revision=self.revision_here(key))
        for name in self.destination.tags_of(self.stack, info):
            if is_write_once(name, self.stack):
                tag = self.repository.tagged(name)
                found = self._registry.inspect(tag, self.stack.base.platform)
                if found and found.labels.get(KEY_LABEL) != key:
                    raise write_once_error(tag, found.digest)

    def pruned_failures(self, key: str) -> list[Record]:
        """Return what stood against the builds of this key that `prune` has deleted."""
        return pruned.failures(ReleaseLog(self._registry, self.repository, self.stack.name), key)

    def upload(self, image: str, key: str, failures: Sequence[Record] = ()) -> Candidate:
        """Push the image, which answers for `failures`. `make_candidate` leads its key to it."""
        engine = self.tasks.services.engine
        tag = own_tags.staging(self.repository, key, id_of(image, engine))
        with (
            self.tasks.start("push", self.repository.repository) as task,
            self.tasks.exclusively(key, task),
        ):
            try:
                digest = self._registry.digest(tag) or engine.push(image, tag, task.output)
            except ImmutableTag:  # Another run, or an attempt whose reply was lost, has pushed it.
                digest = published.digest_of(tag.target, tag, self._registry)
        pruned.hand_over(failures, Attachments(self._registry, self.repository.at(digest)))
        return self.by_digest(digest)

    def make_candidate(self, candidate: Candidate, replaced: Candidate | None = None) -> None:
        """Make the image the candidate of its key, in the place of one that has failed."""
        if replaced is None:
            tag = own_tags.candidate(self.repository, candidate.subject.key)
            with suppress(ImmutableTag):  # Another run has built this key at the same time.
                if not self._registry.digest(tag):
                    self._registry.copy(candidate.image, tag)
        elif replaced.image != candidate.image:
            record = self.author(replaced).record(
                "replacement", replaced.image.target, replaced_by=candidate.image.target
            )
            Attachments(self._registry, replaced.image).add_record(record)

    def has_sbom(self, image: Reference) -> bool:
        return Attachments(self._registry, image).has_document(own_tags.SBOM)

    def store_sbom(self, candidate: Candidate, local_name: str) -> None:
        """List the packages in the engine's image `local_name`, and store the candidate's SBOM."""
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
        Attachments(self._registry, candidate.image).add_document(own_tags.SBOM, content)

    def store_provenance(self, candidate: Candidate, pins: Pins) -> None:
        """Store what the candidate was built from, and where. Call this only on that machine."""
        author = self.author(candidate)
        content = provenance.render(
            candidate.image,
            self.stack,
            candidate.subject.manifest,
            key=author.key,
            revision=author.revision,
            host=author.host,
            environ=self.tasks.services.host.environ,
            now=timestamp(),
            pins=pins,
        )
        Attachments(self._registry, candidate.image).add_document(own_tags.PROVENANCE, content)

    def author(self, candidate: Candidate) -> Author:
        """Return what this machine's records about the candidate say of their origin."""
        host = self.tasks.services.host
        gpus = tuple(gpu.target for gpu in host.hardware().gpus)
        key = candidate.subject.key
        return Author(self.stack.name, key, host.name, gpus, self.revision_here(key))

    def revision_here(self, key: str) -> Revision:
        """Return the state of this checkout, with its options unless they give the same image."""
        checkout = self.checkout
        if checkout is None:
            return Revision(self._commit)
        return checkout.revision_of(key) or checkout.revision

    def revision_of(self, candidate: Candidate) -> Revision:
        """Return what the candidate was made from: this checkout, or else what is on record."""
        checkout = self.checkout
        if checkout and (found := checkout.revision_of(candidate.subject.key)):
            return found
        return revisions.on_record(candidate.records, Attachments(self._holder, candidate.image))

    def recording(self, candidate: Candidate) -> Recording:
        """Return a new run of checks on the candidate. Nothing is stored yet."""
        attachments = Attachments(self._registry, candidate.image)
        emit = self.tasks.services.emit
        return Recording(attachments, self.author(candidate), candidate.records, emit)

    def promote(
        self,
        candidate: Candidate,
        checks: Sequence[Check],
        allowed: Collection[Tier],
        to: Reference | None = None,
        *,
        reinstate: bool = False,
    ) -> ReleaseTags:
        """Release the candidate in its own repository, or in `to`.

        `allowed` names the tiers that may be skipped.
        """
        target = (to or self.repository).at(candidate.image.target)
        revision = self.revision_of(candidate)
        self._require_no_overrides(revision)
        # A tag needs a commit even if none is on record.
        revision = replace(revision, commit=revision.commit or self._commit)
        names = self.destination.tags_of(self.stack, replace(candidate.subject, revision=revision))
        tags = [target.tagged(name) for name in names]
        if self.destination.if_changed:
            # An image that the latest dated tags already name gets no new ones.
            latest = [self._with_latest_date(tag) for tag in tags]
            if all(self._registry.digest(tag) == target.digest for tag in latest):
                tags = latest
        checks = [*checks, *self._taken_away(checks, candidate)]
        promotion = self.promotion(candidate, target, tags, checks, allowed)
        return replace(promotion, baseline=self.baseline, reinstate=reinstate).run(
            candidate.records
        )

    def promotion(
        self,
        candidate: Candidate,
        target: Reference,
        tags: Sequence[Reference],
        checks: Sequence[Check],
        allowed: Collection[Tier],
    ) -> Promotion:
        """Return the release of the candidate as `target`, under exactly these tags."""
        source = Attachments(self._holder, candidate.image)
        author = replace(self.author(candidate), revision=self.revision_of(candidate))
        folder = self.checkout.project.folder if self.checkout else None
        return Promotion(
            self.stack, source, target, tags, checks, allowed, author, self.tasks, folder
        )

    @property
    def _registry(self) -> Registry:
        return self.tasks.services.registry

    @property
    def _holder(self) -> Registry:
        return self.archive or self._registry

    @property
    def _checkout_with_options(self) -> Checkout | None:
        """Return the checkout, if this run has options and would move the recipe's own tags."""
        checkout = self.checkout
        return checkout if checkout and checkout.options and not self.destination.tags else None

    @cached_property
    def _commit(self) -> str | None:
        return self.destination.commit()

    def _require_no_overrides(self, revision: Revision) -> None:
        if revision.overrides and not self.destination.tags:
            raise revisions.refusal(self.stack.name, revision.overrides)

    def _taken_away(self, checks: Sequence[Check], candidate: Candidate) -> list[Check]:
        """Return the recipe's checks that its own tags need, and that --set hides from the rule."""
        checkout = self._checkout_with_options
        if checkout is None:
            return []
        known = {*candidate.verdict.checks, *(check.hash for check in checks)}
        written = definitions.of_stack(checkout.as_written or self.stack)
        return [check for check in written if check.hash not in known]

    def _with_latest_date(self, tag: Reference) -> Reference:
        """Return the newest existing tag that differs from `tag` only in date, or else `tag`."""
        if self.destination.date not in tag.target:
            return tag
        return tag.tagged(self.destination.latest_like(tag.target, self._registry.tags(tag)))

    def _find(self, reference: Reference) -> Candidate | None:
        return published.find(reference, self.stack.base.platform, self._holder)
