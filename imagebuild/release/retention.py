"""Which releases of a line `prune` may delete. It is pure."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from imagebuild.recipe import tags
from imagebuild.release.records import Record
from imagebuild.release.rollback import release_before


@dataclass(frozen=True)
class Line:
    """The releases that have a tag like one of the templates, of which the newest are kept."""

    templates: Sequence[str]
    keep: int

    def __post_init__(self) -> None:
        tags.require_known_fields(self.templates)

    def has(self, tag: str, recipe: str) -> bool:
        """Tell whether one of the templates could have been filled in to give the tag."""
        return any(tags.fits(tag, each, recipe) for each in self.templates)

    def spares(self, tag: str, recipe: str) -> bool:
        """Tell whether the tag is a standing name such as `stable`, and not one release's own.

        Users pull such a tag however old its image is, so no template makes it expire.
        """
        is_spelled_out = tag in (each.replace("{recipe}", recipe) for each in self.templates)
        return is_spelled_out or not re.search(r"\d", tag.replace(recipe, ""))

    def digests(self, releases: Sequence[Record], recipe: str) -> list[str]:
        """Return each image of the line once. Both it and `releases` are newest first."""
        own = (each for each in releases if any(self.has(tag, recipe) for tag in each.tags))
        return list(dict.fromkeys(each.digest for each in own))


def reasons_to_keep(
    old: Collection[str],
    releases: Sequence[Record],
    withdrawals: Sequence[Record],
    named: Mapping[str, str],
    line_tags: Collection[str],
    spared: Collection[str] = (),
) -> dict[str, str]:
    """Return why images must stay, by digest, although they may be among the `old` of the line.

    `releases` are all the recipe's, newest first. `named` has the digest that each tag names now.
    The `line_tags` are deleted with their image, unless they are `spared`.
    """
    by_tag: dict[str, list[Record]] = defaultdict(list)
    for release in releases:
        for tag in release.tags:
            by_tag[tag].append(release)

    # The newest release may be under way: it is on the record before its tags move.
    reasons = {each.digest: "it is the newest release" for each in releases[:1]}
    for tag, digest in sorted(named.items()):
        goes_with_it = tag in line_tags and by_tag[tag][0].digest == digest
        if tag in spared or not goes_with_it:
            reasons[digest] = f"the tag {tag} names it"

    reasons = _of_other_lines(releases, line_tags) | reasons
    leaving = set(old) - reasons.keys()
    for tag, had_it in by_tag.items():
        now = named.get(tag, had_it[0].digest)
        if tag in line_tags and now in leaving:
            continue
        if now != had_it[0].digest:
            reasons.setdefault(had_it[0].digest, f"the tag {tag} is about to move to it")
        if target := release_before(now, tag, had_it, withdrawals):
            reasons.setdefault(target.digest, f"a rollback of {tag} would go to it")
    return reasons


def _of_other_lines(releases: Sequence[Record], line_tags: Collection[str]) -> dict[str, str]:
    """A night without changes gives the stable image one more tag. Nodes may run it by digest."""
    in_line = (each for each in releases if not each.tags.keys().isdisjoint(line_tags))
    with_the_line = {tag for each in in_line for tag in each.tags}
    return {
        each.digest: f"it was also released as {' '.join(each.tags)}"
        for each in releases
        if with_the_line.isdisjoint(each.tags)
    }
