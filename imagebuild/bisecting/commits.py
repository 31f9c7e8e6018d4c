"""Finding the guilty commit in any shape of history: a line, merges, a downgrade or a fork."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from imagebuild.bisecting.search import first_bad
from imagebuild.results.bisection import Rating
from imagebuild.sources.history import CommitRange

Graph = Mapping[str, Sequence[str]]
Test = Callable[[str], Rating]

_OPPOSITE: dict[Rating, Rating] = {"good": "bad", "bad": "good", "skip": "skip"}


@dataclass(frozen=True)
class Found:
    """The commit at which the verdict changes."""

    suspects: tuple[str, ...]
    """Oldest first. There are several if skipped commits hide the one."""
    is_fix: bool = False
    """True for a fix that only the good side has, and false for a fault that only the bad has."""
    unconfirmed: tuple[str, ...] = ()
    """Earlier commits on whose verdict the answer rests, but which had to be skipped."""


def find(history: CommitRange, test: Test, max_skips: int, *, good_is_known: bool) -> Found | None:
    """Return the guilty commit, or None if the verdicts show that no commit is guilty.

    `good_is_known` says that the good commit needs no test: it passed as `test` would build it.
    """
    test = cache(test)
    trusted = {history.good} if good_is_known else set()
    # On a branch that forked before the good commit, an old fault may not have been fixed yet.
    for graph in (history.gained, _descendants(history.gained, history.good)):
        if found := _confirmed_search(graph, test, trusted, max_skips):
            return found
    if not good_is_known and test(history.good) == "bad":
        return None

    def opposite(commit: str) -> Rating:
        return _OPPOSITE[test(commit)]

    for graph in (history.lost, _descendants(history.lost, history.bad)):
        if found := _confirmed_search(graph, opposite, {history.bad}, max_skips):
            return replace(found, is_fix=True)
    return None


def _confirmed_search(graph: Graph, test: Test, trusted: set[str], max_skips: int) -> Found | None:
    """Search `graph`. Return None if the fault is older than all its commits.

    The search takes the parents outside the graph to be good. Only those on which its answer
    rests are tested, afterwards, which in most searches is none.
    """
    if not graph:
        return None
    suspects = first_bad(graph, test, max_skips)
    parents = dict.fromkeys(parent for commit in suspects for parent in graph[commit])
    assumed = [parent for parent in parents if parent not in graph and parent not in trusted]
    if any(test(parent) == "bad" for parent in assumed):
        return None
    skipped = (parent for parent in assumed if test(parent) == "skip")
    return Found(tuple(suspects), unconfirmed=tuple(skipped))


def _descendants(graph: Graph, ancestor: str) -> Graph:
    """Return the part of `graph` that descends from `ancestor`, without its other parents."""
    kept: dict[str, Sequence[str]] = {}
    for commit, parents in graph.items():
        if within := [parent for parent in parents if parent == ancestor or parent in kept]:
            kept[commit] = within
    return kept
