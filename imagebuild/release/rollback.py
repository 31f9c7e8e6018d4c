"""Rolling back: which tags move, from which release, and to which."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from imagebuild.checks import definitions
from imagebuild.errors import UsageError
from imagebuild.host import disk
from imagebuild.oci.names import KEY_LABEL
from imagebuild.recipe.stack import Stack
from imagebuild.recipe.tags import fits_a_template, is_write_once
from imagebuild.release import ledger, revisions, verdicts
from imagebuild.release.attachments import Attachments
from imagebuild.release.history import ReleaseLog
from imagebuild.release.published import Candidate
from imagebuild.release.records import Record
from imagebuild.release.releaser import Releaser
from imagebuild.results.tier import Tier
from imagebuild.tasks import ResultBuilder
from imagebuild.text.secrets import without_secrets


@dataclass(frozen=True)
class _Choice:
    digest: str
    """The release to go back to."""
    leaves: str | None
    """The release to withdraw, or None if the tags have left it already."""
    allowed_skips: tuple[Tier, ...]
    """The tiers that the image was released without. It may go without them again."""


def roll_back(
    releaser: Releaser,
    to: str | None,
    allowed: Collection[Tier],
    reason: str | None,
    report: ResultBuilder,
) -> None:
    """Move the tags to the digest `to`, or else to the release before the present one.

    Naming a digest that was withdrawn lifts that withdrawal.
    """
    stack = releaser.stack
    registry = releaser.tasks.services.registry
    # If the reply to its last request is lost, only this shows that a rollback has not been seen
    # to end. Without it, running the command again would go back one more release.
    unfinished = releaser.tasks.services.host.state_file(
        f"rollback {releaser.repository} {stack.name}"
    )
    history = ReleaseLog(registry, releaser.repository, stack.name)
    given = releaser.destination.tags_of(stack) if releaser.destination.tags else ()
    present = _present(history, given, stack)
    tags = given or _moving_tags(present, history, stack)
    choice = _choose(
        history, present, tags, to, unfinished.read_text() if unfinished.exists() else None
    )

    candidate = releaser.by_digest(choice.digest)
    if to and not given:
        _require_of_this_line(releaser, candidate, tags)
    checks = definitions.of_stack(stack)
    image = candidate.image
    report.update(key=candidate.subject.key, image=str(image), repository=image.repository)
    report.update(digest=image.digest, checks=verdicts.results(candidate.verdict, checks))

    withdrawal = None
    if choice.leaves:
        left = registry.inspect(image.at(choice.leaves), stack.base.platform)
        key = left.labels.get(KEY_LABEL, "") if left else ""
        # Other builds of the key are withdrawn with it, unless the tags go back to one of them.
        author = replace(
            releaser.author(candidate), key="" if key == candidate.subject.key else key
        )
        reason = without_secrets(reason or f"rolled back to {choice.digest}")
        withdrawal = author.record("withdrawal", choice.leaves, reason=reason)
    references = [image.tagged(tag) for tag in tags]
    promotion = releaser.promotion(
        candidate, image, references, checks, {*allowed, *choice.allowed_skips}
    )
    promotion = replace(promotion, kind="rollback", reinstate=bool(to), withdraw=withdrawal)
    disk.write(unfinished, choice.digest.encode())
    report.released(promotion.run(candidate.records))
    unfinished.unlink(missing_ok=True)


def _require_of_this_line(releaser: Releaser, candidate: Candidate, tags: Sequence[str]) -> None:
    """Refuse an image that options have changed, such as a nightly, unless it had these tags."""
    releases = (each for each in candidate.records if each.kind in ledger.RELEASE_KINDS)
    had_them = any(each.tags.keys() & tags for each in releases)
    if not had_them and (overrides := releaser.revision_of(candidate).overrides):
        raise revisions.refusal(releaser.stack.name, overrides)


def _present(history: ReleaseLog, given: Sequence[str], stack: Stack) -> Record:
    """Return the newest release under the given tags, or else under the recipe's own."""

    def is_meant(tag: str) -> bool:
        return tag in given if given else fits_a_template(tag, stack)

    if found := _first(each for each in history.releases() if any(map(is_meant, each.tags))):
        return found
    # The releases may all have been made with --tag. That is clear if they are of one line.
    releases = [] if given else list(history.releases())
    if releases and all(each.tags.keys() & releases[0].tags.keys() for each in releases):
        return releases[0]
    under = f"the tag {given[0]}" if given else "the recipe's tags"
    raise UsageError(
        f"{history.recipe} has no release under {under} in {history.repository}",
        remedy="Check --repository, and name the tags to move with --tag.",
    )


def _moving_tags(present: Record, history: ReleaseLog, stack: Stack) -> list[str]:
    """Return the release's tags that another image had before. A version's own tag stays."""
    image = Attachments(history.registry, history.repository.at(present.digest))
    releases = [
        present,
        *(each for each in image.read_records() if each.kind in ledger.RELEASE_KINDS),
    ]
    taken_over = {
        tag
        for each in releases
        for tag, before in each.tags.items()
        if before not in (None, each.digest)
    }
    if any(each.run.startswith(ledger.FORMAT_1) for each in releases):
        # Format 1 does not say what the tags named before.
        others = (each for each in history.releases() if each.digest != present.digest)
        taken_over.update(tag for each in others for tag in each.tags)
    tags = [tag for tag in present.tags if tag in taken_over and not is_write_once(tag, stack)]
    if not tags:
        raise UsageError(
            f"no earlier release of {history.recipe} had a tag of the present one",
            details=present.tags,
            remedy="Name the tags to move with --tag, and the release with --to.",
        )
    return tags


def _choose(
    history: ReleaseLog,
    present: Record,
    tags: Sequence[str],
    to: str | None,
    unconfirmed: str | None,
) -> _Choice:
    """Return what the rollback does. `unconfirmed` is the digest of one that did not end here."""
    now = [history.registry.digest(history.repository.tagged(tag)) for tag in tags]
    is_unfinished = set(now) != {present.digest} or unconfirmed == present.digest
    if present.kind == "rollback" and is_unfinished and to in (None, present.digest):
        return _Choice(present.digest, None, present.allowed_skips)

    leaves = now[0] or present.digest
    if to:
        target = _first(each for each in history.releases() if each.digest == to)
    else:
        target = release_before(leaves, tags[0], history.releases(), history.withdrawals())
    if target is None:
        what = f"{to} is no release" if to else "there is no earlier release"
        if to and any(each.digest == to for each, _ in history.with_deletions()):
            what = f"`prune` has deleted the release {to}"
        raise UsageError(
            f"{what} of {history.recipe} in {history.repository}",
            remedy=f"`imagebuild history {history.recipe}` lists the releases. A withdrawn one "
            "needs --to, and a deleted one is gone.",
        )
    return _Choice(target.digest, None if leaves == target.digest else leaves, target.allowed_skips)


def release_before(
    digest: str, tag: str, newest_first: Iterable[Record], withdrawals: Sequence[Record]
) -> Record | None:
    """Return the release that `digest` took the tag from, or the last before it that stands.

    Each release says what its tags named before. Following that passes over a release that was cut
    short before the tag moved. Where that is unknown, or was no release, the next in order counts.
    """
    sought: str | None = digest
    next_in_order = None
    for release in newest_first:
        if tag not in release.tags:
            continue
        stands = release.digest != digest and not ledger.withdrawal_of(release, withdrawals)
        if sought not in (None, release.digest):
            if stands and next_in_order is None:
                next_in_order = release
        elif stands:
            return release
        elif release.kind == "release" and release.tags[tag] != release.digest:
            sought = release.tags[tag]
            next_in_order = None
    return next_in_order


def _first(records: Iterable[Record]) -> Record | None:
    return next(iter(records), None)
