"""Finding an image in a registry by what the user typed, and reading what is stored about it."""

import re
from dataclasses import dataclass, replace

from imagebuild.errors import RegistryError, UsageError
from imagebuild.oci.reference import TAG, Reference
from imagebuild.oci.registry import Registry
from imagebuild.recipe.tags import ImageInfo
from imagebuild.release import ledger, own_tags
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import Record, Verdict

PLATFORM = "linux/amd64"
"""It matters only for an index of several platforms, and imagebuild publishes none."""

_DIGEST = re.compile(r"(?:.*@)?(?:sha256:)?([0-9a-f]{4,64})")
_DOCUMENT_TAG = re.compile(rf"(?:{own_tags.SBOM}|{own_tags.VERDICT})-([0-9a-f]{{64}})")


@dataclass(frozen=True)
class Candidate:
    """An image that imagebuild has uploaded, whether or not it has passed its checks."""

    image: Reference
    """The image, by digest."""
    subject: ImageInfo
    """What the image's labels say about it."""
    verdict: Verdict
    records: tuple[Record, ...] = ()

    def with_record(self, record: Record) -> "Candidate":
        """Return the candidate with one more record, and the verdict that follows."""
        records = (*self.records, record)
        return replace(self, records=records, verdict=ledger.verdict(self.image.target, records))


def find(reference: Reference, platform: str, registry: Registry) -> Candidate | None:
    """Return the image with its records, or None if there is none that imagebuild made."""
    found = registry.inspect(reference, platform)
    info = ImageInfo.of_labels(found.labels) if found else None
    if found is None or info is None:
        return None
    image = reference.at(found.digest)
    records = Attachments(registry, image).read_records()
    verdict = ledger.verdict(found.digest, records)
    return Candidate(image, info, verdict, records)


def require(reference: Reference, registry: Registry) -> Candidate:
    """Return the image that a user has named, or raise the reason why it has no records."""
    if found := find(reference, PLATFORM, registry):
        return found
    if registry.digest(reference) is None:
        raise no_such_image(reference)
    raise UsageError(
        f"imagebuild did not make {reference}, so it has no record of it",
        remedy="Name a release or a candidate.",
    )


def digest_of(typed: str, repository: Reference, registry: Registry) -> str:
    """Return the digest that a digest, a tag or the unique start of a digest stands for."""
    digits = _DIGEST.fullmatch(typed.strip().lower())
    if digits and len(digits[1]) == 64:
        return f"sha256:{digits[1]}"
    tag = typed.strip().removeprefix(f"{repository.repository}:")
    if TAG.fullmatch(tag) and (digest := registry.digest(repository.tagged(tag))):
        return digest

    matches = set()
    if digits:
        documents = filter(None, map(_DOCUMENT_TAG.fullmatch, registry.tags(repository)))
        matches = {f"sha256:{each[1]}" for each in documents if each[1].startswith(digits[1])}
    if len(matches) > 1:
        raise UsageError(
            f"'{typed}' is the start of {len(matches)} digests in {repository}",
            details=sorted(matches)[:10],
            remedy="Give more of its digits.",
        )
    if not matches:
        raise UsageError(
            f"'{typed}' is not a digest, a tag or the start of a digest in {repository}",
            remedy="Take it from the build's output, or from a row of `imagebuild history` that "
            "is not marked as deleted.",
        )
    return matches.pop()


def stored_document(image: Reference, kind: str, registry: Registry) -> bytes:
    """Return the SBOM or the provenance of an image that is given by tag or digest."""
    digest = registry.digest(image)
    if digest is None:
        raise no_such_image(image)
    content = Attachments(registry, image.at(digest)).read_document(kind)
    if content is None:
        remedy = "imagebuild stores it when it uploads an image, and `promote --to` copies it."
        name = "SBOM" if kind == own_tags.SBOM else kind
        raise RegistryError(f"{image} has no {name}", remedy=remedy)
    return content


def no_such_image(image: Reference) -> RegistryError:
    return RegistryError(f"there is no image {image}", remedy="Check its name and its tag.")
