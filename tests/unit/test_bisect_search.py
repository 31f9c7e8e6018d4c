"""The searches of `bisect`, on made-up changes and histories."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.bisecting import commits
from imagebuild.bisecting.criteria import majority
from imagebuild.bisecting.search import Blame, blame, first_bad
from imagebuild.sources.history import CommitRange

CHANGES = range(12)
FAULTS = st.frozensets(st.sampled_from(CHANGES), min_size=1, max_size=2)


class Tester:
    """Gives verdicts, and remembers what it was asked."""

    __test__ = False

    def __init__(self, is_bad, is_broken=lambda _: False):
        self.asked = []
        self.is_bad = is_bad
        self.is_broken = is_broken

    def __call__(self, subject):
        self.asked.append(subject)
        if self.is_broken(subject):
            return "skip"
        return "bad" if self.is_bad(subject) else "good"


def line(count):
    return {number: [number - 1] for number in range(1, count + 1)}


def ancestors(graph, commit):
    found = {commit}
    for each in reversed(graph):
        if each in found:
            found.update(graph[each])
    return found


@st.composite
def graphs(draw):
    """Commits with one or two parents each, of which the last descends from all."""
    graph = {}
    for number in range(1, draw(st.integers(1, 30)) + 1):
        graph[number] = draw(st.lists(st.integers(0, number - 1), min_size=1, max_size=2))
    return {commit: graph[commit] for commit in graph if commit in ancestors(graph, max(graph))}


@given(FAULTS)
def test_any_guilty_change_or_pair_is_found_in_few_tests(fault):
    test = Tester(fault.issubset)
    assert blame(CHANGES, test) == Blame(tuple(sorted(fault)), ())
    between_the_ends = [each for each in test.asked if 0 < len(each) < len(CHANGES)]
    assert len(between_the_ends) <= len(fault) * (math.ceil(math.log2(len(CHANGES))) + 2) - 1


@given(FAULTS, st.randoms(use_true_random=False), st.floats(0, 1))
def test_whatever_does_not_build_the_guilty_are_named_and_no_innocent_is(fault, random, share):
    def is_broken(taken):
        return 0 < len(taken) < len(CHANGES) and random.random() < share

    found = blame(CHANGES, Tester(fault.issubset, is_broken))
    assert set(found.guilty) <= fault <= {*found.guilty, *found.inseparable}


@given(st.permutations(CHANGES))
def test_changes_that_a_version_rule_binds_do_not_hide_another(order):
    def breaks_a_rule(taken):
        return (1 in taken) != (2 in taken) or (3 in taken) != (4 in taken)

    assert blame(order, Tester({0}.issubset, breaks_a_rule)) == Blame((0,), ())
    bound = blame(order, Tester({1}.issubset, breaks_a_rule))
    assert (bound.guilty, set(bound.inseparable)) == ((), {1, 2})


def test_a_change_that_the_culprit_needs_is_not_called_guilty():
    test = Tester({7}.issubset, lambda taken: 7 in taken and 2 not in taken)
    assert blame(CHANGES, test) == Blame((7,), (2,))


@pytest.mark.parametrize("count", [1, 2, 63, 64, 65])
def test_a_line_of_commits_is_halved(count):
    for guilty in line(count):
        test = Tester(guilty.__le__)
        assert first_bad(line(count), test, 0) == [guilty]
        assert len(test.asked) <= math.ceil(math.log2(count))


@given(graphs(), st.data())
def test_the_guilty_commit_of_any_graph_is_found_unless_skips_hide_it(graph, data):
    guilty = data.draw(st.sampled_from(list(graph)))
    broken = data.draw(st.sets(st.sampled_from(list(graph)))) - {max(graph)}
    test = Tester(lambda commit: guilty in ancestors(graph, commit), broken.__contains__)
    suspects = first_bad(graph, test, len(graph))
    assert guilty in suspects
    assert broken.issuperset(suspects[:-1])
    assert len(test.asked) == len(set(test.asked))


@given(st.integers(1, 1000))
def test_a_long_broken_range_costs_few_builds_and_hides_only_itself(guilty):
    broken = range(300, 700)
    test = Tester(guilty.__le__, broken.__contains__)
    suspects = first_bad(line(1000), test, 8)
    assert suspects == ([*broken, 700] if 300 <= guilty <= 700 else [guilty])
    assert len(test.asked) <= 25


def history(graph, good, bad):
    def only(one, other):
        own = ancestors(graph, one) - ancestors(graph, other)
        return {commit: graph[commit] for commit in graph if commit in own}

    return CommitRange(good, bad, only(bad, good), only(good, bad), {})


@given(graphs(), st.data())
def test_a_fault_or_a_missing_fix_is_found_between_any_two_commits(graph, data):
    guilty = data.draw(st.sampled_from(list(graph)))
    is_fix = data.draw(st.booleans())
    test = Tester(lambda commit: (guilty in ancestors(graph, commit)) != is_fix)
    good, bad = (
        data.draw(st.sampled_from([each for each in (0, *graph) if test.is_bad(each) == wanted]))
        for wanted in (False, True)
    )
    found = commits.find(history(graph, good, bad), test, 0, good_is_known=True)
    assert found == commits.Found((guilty,), is_fix)


def test_a_branch_from_before_an_old_fix_is_not_blamed():
    graph = {"good": ["old"], "a": ["old"], "b": ["a"], "c": ["b"], "d": ["c"], "x": ["good"]}
    graph |= {"merge": ["x", "d"], "bad": ["merge"]}
    test = Tester({"old", "a", "b", "c", "d", "bad"}.__contains__)
    found = commits.find(history(graph, "good", "bad"), test, 0, good_is_known=True)
    assert found == commits.Found(("bad",), is_fix=False)


def test_an_answer_that_rests_on_an_untested_fork_says_so():
    graph = {"good": ["fork"], "a": ["fork"], "bad": ["a"]}
    test = Tester({"a", "bad"}.__contains__, "fork".__eq__)
    found = commits.find(history(graph, "good", "bad"), test, 0, good_is_known=True)
    assert found == commits.Found(("a",), unconfirmed=("fork",))


def test_no_commit_is_blamed_for_how_the_new_version_is_built():
    everything_fails = Tester(lambda _: True)
    assert commits.find(history(line(8), 0, 8), everything_fails, 0, good_is_known=False) is None


@pytest.mark.parametrize(
    ("runs", "repeats", "verdict"),
    [
        ("", 1, None),
        ("bad", 1, "bad"),
        ("bad", 3, None),
        ("bad bad", 3, "bad"),
        ("bad good", 3, None),
        ("bad good good", 3, "good"),
        ("bad good", 2, None),
        ("bad good bad", 2, "bad"),
        ("skip skip", 3, "skip"),
        ("skip good bad", 3, None),
        ("skip good bad skip", 3, "skip"),
    ],
)
def test_most_runs_decide_and_one_more_breaks_a_tie(runs, repeats, verdict):
    assert majority(runs.split(), repeats) == verdict
