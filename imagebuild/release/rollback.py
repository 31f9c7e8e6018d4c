"""Rolling back: which tags move, from which release, and to which."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from imagebuild.checks import definitions
from imagebuild.errors import UsageError
from imagebuild.host import disk
from imagebuild.oci.names import KEY_LABEL
from imagebuild.recipe.stack import Stack
from imagebuild.recipe.tags import fixed_tags, is_write_once
from imagebuild.release import ledger, verdicts
from imagebuild.release.history import History
from imagebuild.release.records import Record
from imagebuild.release.releaser import Releaser
from imagebuild.results.tier import Tier
from imagebuild.tasks import ResultBuilder
from imagebuild.text.secrets import without_secrets


@dataclass(frozen=True)
class _Choice:
    tags: tuple[str, ...]
    digest: str
    """The release to go back to."""
    leaves: str | None
    """The release to withdraw, or None if that is done or the tags are there already."""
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
    are_given = bool(releaser.destination.tags)
    # If the reply to its last request is lost, only this shows that a rollback has not been seen
    # to end. Without it, running the command again would go back one more release.
    reminder = releaser.tasks.services.host.reminder(f"rollback {releaser.repository} {stack.name}")
    choice = _choose(
        History(registry, releaser.repository, stack.name),
        releaser.destination.tags_of(stack) if are_given else fixed_tags(stack),
        are_given=are_given,
        stack=stack,
        to=to,
        unconfirmed=reminder.read_text() if reminder.exists() else None,
    )
    candidate = releaser.by_digest(choice.digest)
    checks = definitions.of_stack(stack)
    image = candidate.image
    report.update(key=candidate.subject.key, image=str(image), repository=image.repository)
    report.update(digest=image.digest, checks=verdicts.results(candidate.verdict, checks))

    withdrawal = None
    if choice.leaves:
        left = registry.inspect(image.at(choice.leaves), stack.base.platform)
        author = replace(
            releaser.author(candidate), key=left.labels.get(KEY_LABEL, "") if left else ""
        )
        reason = without_secrets(reason or f"rolled back to {choice.digest}")
        withdrawal = author.record("withdrawal", choice.leaves, reason=reason)
    tags = [image.tagged(tag) for tag in choice.tags]
    promotion = releaser.promotion(
        candidate, image, tags, checks, {*allowed, *choice.allowed_skips}
    )
    promotion = replace(promotion, kind="rollback", reinstate=bool(to), withdraw=withdrawal)
    disk.write(reminder, choice.digest.encode())
    report.update(release=promotion.run(candidate.records))
    reminder.unlink(missing_ok=True)


def _choose(
    history: History,
    tags: Sequence[str],
    *,
    are_given: bool,
    stack: Stack,
    to: str | None,
    unconfirmed: str | None,
) -> _Choice:
    """Return what the rollback does. `unconfirmed` is the digest of one that did not end here.

    Unless the tags are given, they only say which line of releases is meant, for example not the
    nightlies. Then all tags move that the present release took over from another.
    """
    present = _present(history, tags, are_given=are_given)
    if not are_given:
        tags = _moving_tags(present, history, tags, stack)
    now = [history.registry.digest(history.repository.tagged(tag)) for tag in tags]

    is_unfinished = set(now) != {present.digest} or unconfirmed == present.digest
    if present.kind == "rollback" and is_unfinished and to in (None, present.digest):
        return _Choice(tuple(tags), present.digest, None, present.allowed_skips)

    leaves = now[0] or present.digest
    withdrawn = {each.digest for each in history.withdrawals()}
    is_withdrawn = leaves in withdrawn
    if to:
        target = _first(each for each in history.releases() if each.digest == to)
    else:
        earlier = (each for each in history.releases() if each.tags.keys() & set(tags))
        # A release that is newer than the one that the tags name was cut short before they moved.
        if leaves != present.digest:
            withdrawn.add(present.digest)
        target = _first(each for each in earlier if each.digest not in {leaves, *withdrawn})
    if target is None:
        what = f"{to} is no release" if to else "there is no earlier release to go back to"
        raise UsageError(
            f"{what} of {history.recipe} in {history.repository}",
            remedy=f"`imagebuild history {history.recipe}` lists the releases.",
        )
    to_withdraw = None if is_withdrawn or leaves == target.digest else leaves
    return _Choice(tuple(tags), target.digest, to_withdraw, target.allowed_skips)


def _present(history: History, tags: Sequence[str], *, are_given: bool) -> Record:
    """Return the newest release with one of the tags or, if the recipe's were never used, any."""
    found = _first(each for each in history.releases() if each.tags.keys() & set(tags))
    if found is None and not are_given:
        found = _first(history.releases())
    if found is None:
        under = f" under the tag {tags[0]}" if are_given else ""
        raise UsageError(
            f"{history.recipe} has no release{under} in {history.repository}",
            remedy="Check --repository and --tag.",
        )
    return found


def _moving_tags(present: Record, history: History, own: Sequence[str], stack: Stack) -> list[str]:
    """Return the release's tags that another image had before. A version's own tag stays."""
    had_before = {
        tag for tag, digest in present.tags.items() if digest not in (None, present.digest)
    }
    if present.run.startswith(ledger.FORMAT_1):  # It does not say what its tags named before.
        had_before = {
            tag for each in history.releases() if each.digest != present.digest for tag in each.tags
        }
    tags = [
        tag
        for tag in present.tags
        if (tag in had_before or tag in own) and not is_write_once(tag, stack)
    ]
    if not tags:
        raise UsageError(
            f"the present release of {history.recipe} has no tag that moves",
            details=present.tags,
            remedy="Name the tag to move with --tag.",
        )
    return tags


def _first(records: Iterable[Record]) -> Record | None:
    return next(iter(records), None)
