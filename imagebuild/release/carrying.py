"""Carrying an image with its proof to another repository, into an archive, or out of one."""

from collections.abc import Collection
from typing import BinaryIO

from imagebuild.events import Emit
from imagebuild.oci import signatures
from imagebuild.oci.archive import ArchiveWriter, Contents
from imagebuild.oci.reference import Reference
from imagebuild.recipe.stack import Stack
from imagebuild.release import ledger, own_tags, published
from imagebuild.release.attachments import Attachments
from imagebuild.release.history import ReleaseLog
from imagebuild.release.records import Record


def carry_proof(
    source: Attachments, target: Attachments, kinds: Collection[str] = ledger.RUN_KINDS
) -> None:
    """Give the target what it lacks of the records of these kinds, the documents and signatures."""
    present = set(map(Record.render, target.read_records()))
    records = source.read_records()
    # The upload goes last. Until it is there, the target knows that records are missing.
    for record in sorted(records, key=lambda each: each.kind == "upload"):
        if record.kind in kinds and record.render() not in present:
            target.add_record(record)
    for kind in (own_tags.SBOM, own_tags.PROVENANCE):
        if not target.has_document(kind) and (content := source.read_document(kind)):
            target.add_document(kind, content)
    if any(each.signed for each in records):
        signatures.wait_until_listed(source.registry, source.image)
    signatures.copy(source.registry, source.image, target.registry, target.image)


def carry_withdrawals(source: ReleaseLog, target: ReleaseLog) -> None:
    """Tell the target which of the recipe's images are withdrawn, even those that it lacks.

    Otherwise a rollback there, or an earlier archive, could release one that is known to be bad.
    """
    present = {each.run for each in target.entries(*ledger.WITHDRAWAL_KINDS)}
    for record in reversed(source.entries(*ledger.WITHDRAWAL_KINDS)):
        if record.run not in present:
            has_image = target.registry.digest(target.repository.at(record.digest))
            (target.add if has_image else target.append)(record)


def write_archive(
    source: Attachments,
    stack: Stack,
    since: Reference | None,
    file: BinaryIO,
    emit: Emit,
) -> None:
    """Write the image and its proof as an archive, without the layers of the image `since`."""
    registry, image = source.registry, source.image
    recipe, platform = stack.name, stack.base.platform
    if (remote := registry.inspect(image, platform)) is None:
        raise published.no_such_image(image)
    contents = Contents(image=remote.digest)
    if since:
        if (earlier := registry.inspect(since, platform)) is None:
            raise published.no_such_image(since)
        contents.since = str(since.at(earlier.digest))
        contents.left_out = sorted({*remote.layers} & {*earlier.layers})

    archive = ArchiveWriter(file, contents, emit)
    archive.copy(image, image, registry)
    carry_proof(source, Attachments(archive, image), (*ledger.RUN_KINDS, *ledger.RELEASE_KINDS))
    carry_withdrawals(ReleaseLog(registry, image, recipe), ReleaseLog(archive, image, recipe))
    archive.finish(recipe, remote)
