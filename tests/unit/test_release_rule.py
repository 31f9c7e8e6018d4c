"""The release rule, as a pure function."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imagebuild.checks.definitions import Check
from imagebuild.errors import CheckError
from imagebuild.host.job import Job
from imagebuild.release import ledger, rule, verdicts
from imagebuild.release.recording import entry_of
from imagebuild.release.records import Record
from imagebuild.results.tier import TIERS

DIGEST = "sha256:0"
STATIC, CPU, GPU, FABRIC = (Check(tier, tier, Job(b"true")) for tier in TIERS)
EDITED_GPU = replace(GPU, job=Job(b"true && true"))
OTHER_GPU = replace(GPU, name="other")
COMPONENTS_GPU = replace(GPU, component="rccl")


RELEASED = (None, "released")


def verdict_of(history):
    """Record each (check, outcome) in turn, each in a run that has read all before it."""
    records = [record("upload", "0")]
    for number, (check, outcome) in enumerate(history, 1):
        after = ledger.what_was_read(records)
        if outcome == "released":
            known = ledger.verdict(DIGEST, records).checks
            shipped = [verdicts.as_entry(*pair) for pair in known.items()]
            records.append(record("release", str(number), after=after, checks=shipped))
        else:
            kind = "upload" if outcome == "skip" else "end"
            records.append(record(kind, str(number), (check, outcome), after=after))
    return ledger.verdict(DIGEST, records)


def record(kind, run, *results, at="2020", **content):
    entries = [entry_of(check, check.result(outcome, "why")) for check, outcome in results]
    return Record(kind=kind, run=run, digest=DIGEST, at=at, **{"checks": entries, **content})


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
    case("dropped after a skip", [], [(GPU, "skip")], missing=("gpu",)),
    case("dropped and excused", [], [(GPU, "skip")], allow=["gpu"], skipped=("gpu",)),
    case("edited after a skip", [EDITED_GPU], [(GPU, "skip"), (EDITED_GPU, "pass")]),
    case("dropped after a pass", [], [(GPU, "pass")]),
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
    case("again, with a new check", [CPU, GPU], [(CPU, "pass"), RELEASED]),
    case("again, with an edited check", [EDITED_GPU], [(GPU, "pass"), RELEASED]),
    case("again, a new check failed", [CPU, GPU], [(CPU, "pass"), RELEASED, (GPU, "fail")]),
    case("again, its own failed", [GPU], [(GPU, "pass"), RELEASED, (GPU, "fail")], failed=("gpu",)),
    case("again, with its skip", [GPU], [(GPU, "skip"), RELEASED], missing=("gpu",)),
    case(
        "again, what it skipped failed in a new version",
        [EDITED_GPU],
        [(GPU, "skip"), RELEASED, (EDITED_GPU, "fail")],
        allow=["gpu"],
        failed=("gpu",),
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
    dropped = [check for check, _ in history if check.title not in {c.title for c in checks}]
    not_run = {check.tier for check in (*checks, *dropped) if check.hash not in last_run}
    excused = allow & {"gpu", "fabric"}

    decision = rule.decide(checks, verdict_of(history), allow)
    assert decision.allows_release == (failing <= passed and not_run <= excused)
    assert set(decision.skipped_tiers) == not_run & excused
    if decision.allows_release:
        rule.enforce(decision, "")
    else:
        with pytest.raises(CheckError):
            rule.enforce(decision, "")


@st.composite
def runs_side_by_side(draw):
    """Return the records of runs that overlap, with any clocks, and what really happened.

    What happened is a list of (the run's start, its end, its check, its outcome). A run that has
    no end was killed, and its outcome is known to nobody.
    """
    records, running, happened = [record("upload", "0", (GPU, "skip"), (FABRIC, "skip"))], [], []
    for moment in range(1, draw(st.integers(0, 10)) + 1):
        at = draw(st.sampled_from(["2019", "2020", "2021"]))
        if running and draw(st.booleans()):
            began, check, after = running.pop(draw(st.integers(0, len(running) - 1)))
            outcome = draw(st.sampled_from(["pass", "fail"]))
            kind = draw(st.sampled_from(["result", "end"]))
            records.append(record(kind, str(began), (check, outcome), after=after, at=at))
            happened.append((began, moment, check, outcome))
        else:
            check, after = draw(st.sampled_from([GPU, FABRIC])), ledger.what_was_read(records)
            records.append(record("start", str(moment), (check, "skip"), after=after, at=at))
            running.append((moment, check, after))
    return records, happened + [(began, None, check, None) for began, check, _ in running]


@settings(max_examples=300)
@given(st.data(), runs_side_by_side())
def test_only_a_later_pass_clears_a_failure_in_any_order_of_records(data, runs):
    records, happened = runs
    decision = rule.decide([GPU, FABRIC], ledger.verdict(DIGEST, records), ["gpu", "fabric"])

    def is_cleared(moment, check):
        return any(b > moment and (c, o) == (check, "pass") for b, _, c, o in happened)

    bad = [
        (ended or began, check) for began, ended, check, outcome in happened if outcome != "pass"
    ]
    assert decision.allows_release == all(is_cleared(*each) for each in bad)
    shuffled = data.draw(st.permutations([*records, *records[::2]]))
    assert (
        rule.decide([GPU, FABRIC], ledger.verdict(DIGEST, shuffled), ["gpu", "fabric"]) == decision
    )


@settings(max_examples=300)
@given(st.data(), runs_side_by_side())
def test_deleting_the_oldest_records_never_allows_a_release(data, runs):
    records, _ = runs
    kept = records[data.draw(st.integers(1, len(records))) :]
    before, after = (
        rule.decide([GPU, FABRIC], ledger.verdict(DIGEST, each), ["gpu", "fabric"])
        for each in (records, kept)
    )
    assert before.allows_release or not after.allows_release


def test_a_withdrawal_stands_until_a_reinstatement_names_it():
    records = [record("upload", "0"), record("withdrawal", "1"), record("withdrawal", "2")]
    for lifted, allowed in ((["1"], False), (["1", "2"], True)):
        verdict = ledger.verdict(DIGEST, [*records, record("reinstatement", "3", after=lifted)])
        assert rule.decide([], verdict, ()).allows_release == allowed


def test_what_a_run_has_read_does_not_grow_with_the_runs_before_it():
    records = [record("upload", "0")]
    for night in range(1, 100):
        outcome = "fail" if night % 10 == 0 else "pass"
        after = ledger.what_was_read(records)
        records.append(record("end", str(night), (GPU, outcome), after=after))
    assert max(len(each.after) for each in records) == 3
    assert ledger.verdict(DIGEST, records).checks[GPU.hash].result == "pass"


@settings(max_examples=200)
@given(st.data(), st.lists(st.tuples(st.sampled_from([CPU, GPU]), st.booleans()), max_size=8))
def test_no_failure_is_lost_with_records_that_a_later_run_has_read(data, history):
    records = [record("upload", "0")]
    for number, (check, passes) in enumerate([*history, (FABRIC, True)], 1):
        result = (check, "pass" if passes else "fail")
        records.append(record("end", str(number), result, after=ledger.what_was_read(records)))
    kept = [each for each in records[:-1] if data.draw(st.booleans())] + records[-1:]
    for check in (CPU, GPU):
        whole, partial = (
            rule.decide([check], ledger.verdict(DIGEST, some), ["gpu"]) for some in (records, kept)
        )
        if any(each.result.name == check.name for each in whole.failed):
            assert not partial.allows_release
