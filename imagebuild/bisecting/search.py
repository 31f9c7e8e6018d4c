"""The two searches: among the changes of a recipe, and along a graph of commits. Both are pure."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Generic, TypeVar

from imagebuild.results.bisection import Rating

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True)
class Blame(Generic[T]):
    """A set of changes that is bad, and from which no change can be left out."""

    guilty: tuple[T, ...]
    """Without any one of these, the set is good."""
    inseparable: tuple[T, ...]
    """Without any one of these, the set cannot be tested. So they may or may not be guilty."""


def blame(changes: Sequence[T], test: Callable[[frozenset[T]], Rating]) -> Blame[T]:
    """Find the changes that make the test fail. With none it must be good, and with all bad.

    One guilty change among N takes log2(N) tests, and one more to show that it acts alone.
    """
    test = cache(test)
    found: frozenset[T] = frozenset()
    rest = list(changes)
    while test(found) != "bad":
        position = _first_that_fails(found, rest, test)
        found |= {rest[position]}
        rest = rest[:position]

    # A skip counted as good above, so `found` may hold changes that only got past a skip.
    def still_bad(ordered: Sequence[T]) -> frozenset[T] | None:
        return next((each for each in _subsets(ordered, test) if test(each) == "bad"), None)

    while smaller := still_bad([each for each in changes if each in found]):
        found = smaller
    without = {each: test(found - {each}) for each in changes if each in found}
    return Blame(
        guilty=tuple(each for each, verdict in without.items() if verdict == "good"),
        inseparable=tuple(each for each, verdict in without.items() if verdict == "skip"),
    )


def _first_that_fails(
    found: frozenset[T], rest: Sequence[T], test: Callable[[frozenset[T]], Rating]
) -> int:
    """Return the position of the change at which adding `rest` to `found`, in order, turns bad."""

    def fails_with(count: int) -> bool:
        return test(found.union(rest[:count])) == "bad"

    return bisect_left(range(1, len(rest)), True, key=fails_with)


def _subsets(
    changes: Sequence[T], test: Callable[[frozenset[T]], Rating]
) -> Iterator[frozenset[T]]:
    """Yield the subsets that are worth a test. Some changes can only be left out together."""
    whole = frozenset(changes)
    for change in changes:
        yield whole - {change}
    bound = [change for change in changes if test(whole - {change}) == "skip"]
    if bound:
        yield whole.difference(bound)
    for pair in combinations(bound, 2):
        yield whole.difference(pair)
    for change in bound:
        yield frozenset({change})


def first_bad(
    parents: Mapping[T, Sequence[T]], test: Callable[[T], Rating], max_skips: int
) -> list[T]:
    """Return the commits that may be the first bad one, oldest first. Without skips there is one.

    `parents` lists each commit after its parents. Its last commit is bad, and a parent that it
    does not list is good. After `max_skips` skips, only the edges of a skipped range are narrowed.
    """
    commits = list(parents)
    # A set of commits is an integer with one bit for each, which keeps a long history small.
    bit = {commit: 1 << position for position, commit in enumerate(commits)}
    ancestors: dict[T, int] = {}
    for commit in commits:
        ancestors[commit] = bit[commit]
        for parent in parents[commit]:
            ancestors[commit] |= ancestors.get(parent, 0)

    left = ancestors[commits[-1]]
    skipped: set[T] = set()
    while True:
        suspects = [commit for commit in commits if bit[commit] & left]
        weights = {commit: (ancestors[commit] & left).bit_count() for commit in suspects[:-1]}
        chosen = _choose(weights, skipped, between_skips=len(skipped) < max_skips)
        if chosen is None:
            return suspects
        match test(chosen):
            case "good":
                left &= ~ancestors[chosen]
            case "bad":
                left &= ancestors[chosen]
            case "skip":
                skipped.add(chosen)


def _choose(weights: Mapping[T, int], skipped: set[T], *, between_skips: bool) -> T | None:
    """Return the commit to test next. A commit's weight is how many suspects it contains.

    The commit is the one furthest from both ends and from every skip, since the neighbours of a
    commit that does not build seldom do. Those that lie between two skips come last.
    """
    skips = sorted(weight for commit, weight in weights.items() if commit in skipped)
    marks = [0, *skips, len(weights) + 1]

    def is_between_skips(commit: T) -> bool:
        return bool(skips) and skips[0] <= weights[commit] <= skips[-1]

    def merit(commit: T) -> tuple[bool, int]:
        distance = min(abs(weights[commit] - mark) for mark in marks)
        return not is_between_skips(commit), distance

    untested = (commit for commit in weights if commit not in skipped)
    choices = [commit for commit in untested if between_skips or not is_between_skips(commit)]
    return max(choices, key=merit, default=None)
