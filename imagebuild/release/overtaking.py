"""Whether a pipeline has been overtaken: a later commit of the recipes has released its tags."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from imagebuild.errors import Problem, SourceError
from imagebuild.events import Emit, Warned
from imagebuild.oci.reference import Reference
from imagebuild.release import ledger
from imagebuild.release.attachments import Attachments
from imagebuild.release.history import ReleaseLog
from imagebuild.sources import ancestry, git


def newer_commit(
    checkout: Path, present: Mapping[Reference, str], history: ReleaseLog, emit: Emit
) -> str | None:
    """Return the commit that has released one of the tags, if it descends from the checkout's.

    `present` has the digest that each tag names now. The checkout's commit counts, and not the
    candidate's, so an up-to-date checkout can release an earlier image on purpose.
    """
    if not (present and git.head(checkout)):
        return None
    for commit in dict.fromkeys(_commits(present, history)):
        try:
            if ancestry.is_behind(checkout, commit):
                return commit
        except SourceError as error:
            message = (
                f"cannot tell whether the present release, of commit {commit[:7]}, "
                "is newer than this checkout, so the release goes on"
            )
            remedy = "Fetch the whole history of the recipes before a release."
            emit(Warned(Problem(message, details=[str(error)], remedy=remedy)))
    return None


def is_revert(checkout: Path, present: Mapping[Reference, str], history: ReleaseLog) -> bool:
    """Tell whether a commit has been undone since the tags were last released.

    The pipeline of that commit may still be compiling. Only a record of this one stops it.
    """
    commits = set(_commits(present, history)) if git.head(checkout) else set()
    with suppress(SourceError):
        return bool(commits) and all(ancestry.has_reverted_since(checkout, it) for it in commits)
    return False


def _commits(present: Mapping[Reference, str], history: ReleaseLog) -> Iterator[str]:
    """Yield the commit of each release that gave the tags to the images that have them now."""
    newest = history.newest_release()
    for digest in dict.fromkeys(present.values()):
        tags = {tag.target for tag in present if present[tag] == digest}
        if newest and newest.digest == digest and tags <= newest.tags.keys():
            records = [newest]
        else:
            records = [*Attachments(history.registry, history.repository.at(digest)).read_records()]
        for each in records:
            commit = each.checkout or each.commit
            if commit and each.kind in ledger.RELEASE_KINDS and tags & each.tags.keys():
                yield commit
