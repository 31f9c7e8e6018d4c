"""The release rule, as a pure function."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError
from imagebuild.host.job import Job
from imagebuild.release import rule, verdicts
from imagebuild.release.records import Verdict
from imagebuild.results.tier import TIERS

STATIC, CPU, GPU, FABRIC = (Check(tier, tier, Job(b"true")) for tier in TIERS)
EDITED_GPU = replace(GPU, job=Job(b"true && true"))
OTHER_GPU = replace(GPU, name="other")
COMPONENTS_GPU = replace(GPU, component="rccl")


def verdict_of(history):
    """Record each (check, outcome) in turn."""
    checks = [check for check, _ in history]
    results = [check.result(outcome, "why") for check, outcome in history]
    return verdicts.with_results(Verdict(digest="sha256:0"), checks, results, "2020")


def case(name, checks, history, *, allow=(), failed=(), missing=(), skipped=()):
    return pytest.param(checks, history, allow, (failed, missing, skipped), id=name)


CASES = [
    case("no checks", [], []),
    case("all passed", [CPU, GPU], [(CPU, "pass"), (GPU, "pass")]),
    case("never run", [CPU, GPU], [(CPU, "pass")], missing=("gpu",)),
    case("skipped", [GPU], [(GPU, "skip")], missing=("gpu",)),
    case("allowed skip", [GPU], [(GPU, "skip")], allow=["gpu"], skipped=("gpu",)),
    case("unused allowance", [GPU], [(GPU, "pass")], allow=["gpu", "fabric"]),
    case(
        "one tier allowed", [GPU, FABRIC], [], allow=["gpu"], missing=("fabric",), skipped=("gpu",)
    ),
    case(
        "both allowed",
        [GPU, OTHER_GPU, FABRIC],
        [],
        allow=["fabric", "gpu"],
        skipped=("gpu", "fabric"),
    ),
    case("cpu cannot be skipped", [CPU], [(CPU, "skip")], allow=["cpu"], missing=("cpu",)),
    case("static cannot be skipped", [STATIC], [], allow=TIERS, missing=("static",)),
    case("a failure is no skip", [GPU], [(GPU, "fail")], allow=["gpu"], failed=("gpu",)),
    case("failed after a pass", [GPU], [(GPU, "pass"), (GPU, "fail")], failed=("gpu",)),
    case("passed after a failure", [GPU], [(GPU, "fail"), (GPU, "pass")]),
    case(
        "skipped after a failure",
        [GPU],
        [(GPU, "fail"), (GPU, "skip")],
        allow=["gpu"],
        failed=("gpu",),
    ),
    case("skipped after a pass", [GPU], [(GPU, "pass"), (GPU, "skip")]),
    case("edited after a pass", [EDITED_GPU], [(GPU, "pass")], missing=("gpu",)),
    case(
        "edited after a failure",
        [EDITED_GPU],
        [(GPU, "fail")],
        allow=["gpu"],
        failed=("gpu",),
        skipped=("gpu",),
    ),
    case("fixed and passed", [EDITED_GPU], [(GPU, "fail"), (EDITED_GPU, "pass")]),
    case("dropped after a failure", [], [(GPU, "fail")], allow=["gpu"], failed=("gpu",)),
    case("dropped after a skip", [], [(GPU, "skip")]),
    case(
        "renamed after a failure",
        [OTHER_GPU],
        [(GPU, "fail"), (OTHER_GPU, "pass")],
        failed=("gpu",),
    ),
    case(
        "another component passed",
        [GPU],
        [(COMPONENTS_GPU, "fail"), (GPU, "pass")],
        failed=("rccl: gpu",),
    ),
]


@pytest.mark.parametrize(("checks", "history", "allow", "expected"), CASES)
def test_the_decision(checks, history, allow, expected):
    decision = rule.decide(checks, verdict_of(history), allow)
    failed = tuple(each.result.title for each in decision.failed)
    missing = tuple(each.title for each in decision.missing)
    assert (failed, missing, decision.skipped_tiers) == expected
    assert decision.allows_release == (not failed and not missing)


@pytest.mark.parametrize(
    ("checks", "history", "message", "remedy"),
    [
        ([CPU, GPU], [(CPU, "fail")], "check 'cpu' failed: why", None),
        ([GPU], [], "were skipped", "--allow-skip gpu"),
        ([], [(GPU, "fail")], "has not passed since", "Keep the check in the recipe"),
    ],
)
def test_a_refusal_says_why_and_what_to_do(checks, history, message, remedy):
    with pytest.raises(CheckError, match=message) as raised:
        rule.enforce(rule.decide(checks, verdict_of(history), ()), "Verify it.")
    [problem] = raised.value.problems
    if remedy:
        assert remedy in problem.remedy


def test_a_refusal_does_not_offer_to_skip_a_cpu_check():
    with pytest.raises(CheckError) as raised:
        rule.enforce(rule.decide([CPU], verdict_of([]), ["cpu"]), "Verify it.")
    assert raised.value.problems[0].remedy == "Verify it."


any_check = st.sampled_from([STATIC, CPU, GPU, EDITED_GPU, OTHER_GPU, COMPONENTS_GPU, FABRIC])


@settings(max_examples=300)
@given(
    checks=st.lists(any_check, max_size=3, unique_by=lambda check: check.title),
    history=st.lists(st.tuples(any_check, st.sampled_from(["pass", "fail", "skip"]))),
    allow=st.sets(st.sampled_from(TIERS)),
)
def test_a_release_is_allowed_exactly_when_the_history_of_runs_supports_it(checks, history, allow):
    last_run = {check.hash: outcome for check, outcome in history if outcome != "skip"}
    passed = {check.title for check in checks if last_run.get(check.hash) == "pass"}
    failing = {check.title for check, _ in history if last_run.get(check.hash) == "fail"}
    not_run = {check.tier for check in checks if check.hash not in last_run}
    excused = allow & {"gpu", "fabric"}

    decision = rule.decide(checks, verdict_of(history), allow)
    assert decision.allows_release == (failing <= passed and not_run <= excused)
    assert set(decision.skipped_tiers) == not_run & excused
    if decision.allows_release:
        rule.enforce(decision, "")
    else:
        with pytest.raises(CheckError):
            rule.enforce(decision, "")
