"""The failures of images that `prune` has deleted. A later build of the key answers for them.

They are "result" entries of the recipe's history, which outlasts its images.
"""

from collections.abc import Sequence

from imagebuild.oci.reference import Reference
from imagebuild.release.attachments import Attachments
from imagebuild.release.history import ReleaseLog
from imagebuild.release.records import Record


def failures(history: ReleaseLog, key: str) -> list[Record]:
    """Return a record of what stood against each deleted image of the key."""
    return [each for each in history.entries("result") if each.key == key and each.checks]


def of_deleted_copy(history: ReleaseLog, image: Reference) -> list[Record]:
    """Return what stood against an image that is about to be copied here once more."""
    found = [each for each in history.entries("result") if each.digest == image.digest]
    # If it could not be deleted after all, its own records still count.
    if found and history.registry.digest(image):
        records = Attachments(history.registry, image).read_records()
        if any(each.kind == "upload" for each in records):  # A copy by another tool has none.
            return []
    return found


def hand_over(records: Sequence[Record], heir: Attachments) -> None:
    """Store the failures as a new image's own. Only a pass that has read them clears them."""
    present = {each.run for each in heir.read_records()} if records else set()
    for record in records:
        if record.run not in present:
            heir.add_record(record.model_copy(update={"digest": heir.image.target}))
