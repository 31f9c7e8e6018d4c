"""What a candidate was made from, and whether the recipe's own tags may move to it."""

from collections.abc import Iterable, Sequence

from imagebuild.errors import UsageError
from imagebuild.recipe.revision import Revision
from imagebuild.release import ledger, own_tags, provenance
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import Record


def on_record(records: Sequence[Record], beside: Attachments) -> Revision:
    """Return what the registry says that an image was made from.

    A recipe may have come to describe an image that was first built with options. A release from
    that recipe then says so, and counts for more than the upload.
    """
    uploads = [each for each in records if each.kind == "upload"]
    found = [each.revision for each in uploads]
    if not uploads:
        found.append(provenance.revision_in(beside.read_document(own_tags.PROVENANCE)))
    releases = (each for each in records if each.kind in ledger.RELEASE_KINDS)
    found += (each.revision for each in sorted(releases, key=lambda each: each.at))
    return min(found, key=lambda each: (bool(each.overrides), each.is_modified, not each.commit))


def refusal(recipe: str, overrides: Iterable[str]) -> UsageError:
    """Return the error for moving the recipe's own tags to an image that options have changed."""
    return UsageError(
        f"the release tags of {recipe} move only to what its recipe and its lock describe, "
        "and this image was changed by options",
        details=overrides,
        remedy="Give it tags of its own with --tag, or put the change into the recipe or its lock.",
    )
