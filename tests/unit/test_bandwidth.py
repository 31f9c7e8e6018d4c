"""Measurements in records, and how two images' compare."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imagebuild.checks.rccl_tests import hardware, verdict
from imagebuild.checks.rccl_tests.hardware import Hardware
from imagebuild.errors import RegistryError
from imagebuild.release import bandwidth, drift
from imagebuild.release.records import CheckEntry, Record
from tests.support import logs

TWO_NODES = ("node-a", "node-b")


def measured(gpu="AMD Instinct MI300X", **how):
    return verdict.judge(logs.log(**how).replace("] GPU\n", f"] {gpu}\n").splitlines(True))


def run(name, measurement, at="2026-01-01", after=(), check="all-reduce", component=None):
    entry = CheckEntry(
        hash="0" * 64,
        name=check,
        component=component,
        tier="gpu",
        result=measurement.verdict,
        measurement=bandwidth.pack(measurement),
    )
    record = Record(kind="end", run=name, digest="sha256:0", at=at, after=after, checks=(entry,))
    return Record.model_validate_json(record.render())


def outcomes(a, b, **options):
    found = drift.compare({"all-reduce": a}, {"all-reduce": b} if b else {}, 5, **options)
    return [each.outcome for each in found.checks], found.regression


def test_a_record_gives_back_the_whole_measurement():
    measurement = measured(hosts=TWO_NODES)
    assert bandwidth.of_records([run("a", measurement)]) == {"all-reduce": [measurement]}
    assert str(Hardware.of(measurement)) == "8 MI300X GPUs in 2 nodes"


def test_a_very_long_run_is_thinned_and_says_so():
    short = measured()
    long = replace(short, rows=short.rows * 1000)
    [stored] = bandwidth.of_records([run("a", long)])["all-reduce"]
    assert (len(stored.rows), stored.rows[-1]) == (500, short.rows[-1])
    assert stored.notes == ["one row in 28 is on record"]


def test_a_damaged_measurement_is_an_error_and_not_an_absent_one():
    record = run("a", measured())
    [entry] = record.checks
    cut = entry.model_copy(update={"measurement": entry.measurement[:400]})
    with pytest.raises(RegistryError, match="damaged"):
        bandwidth.of_records([record.model_copy(update={"checks": (cut,)})])


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.permutations(range(4)))
def test_the_last_pass_on_each_hardware_stands_whatever_the_clocks_say(order):
    other, last = measured("AMD Instinct MI325X"), measured(speed=0.9)
    records = [
        run("a", measured(), at="2030-01-01"),
        run("b", other, after=("a",)),
        run("c", last, at="2020-01-01", after=("b",)),
        run("d", replace(last, verdict="fail", reasons=["hung"]), after=("c",)),
    ]
    assert bandwidth.of_records([records[i] for i in order]) == {"all-reduce": [last, other]}


def test_checks_of_one_name_are_kept_apart():
    records = [run(name, measured(), component=name) for name in ("ours", "theirs")]
    assert list(bandwidth.of_records(records)) == ["ours: all-reduce", "theirs: all-reduce"]


@pytest.mark.parametrize(
    ("candidate", "outcome", "is_regression"),
    [
        ({"speed": 0.97}, "ok", False),
        ({"speed": 0.9}, "slower", True),
        ({"gpu": "AMD Instinct MI300X OAM", "speed": 0.9}, "slower", True),
        ({"gpu": "AMD Instinct MI325X", "speed": 0.5}, "unlike", False),
        ({"ranks": 4}, "unlike", False),
        ({"hosts": TWO_NODES}, "unlike", False),
        (None, "missing", True),
    ],
)
def test_slower_missing_and_unlike_are_told_apart(candidate, outcome, is_regression):
    after = candidate and [measured(**candidate)]
    assert outcomes([measured()], after) == ([outcome], is_regression)


def test_a_size_that_is_left_out_is_missing_unless_it_is_too_small_to_judge():
    whole = measured()
    cut = replace(whole, rows=whole.rows[1:])
    assert outcomes([whole], [cut]) == (["missing"], True)
    assert outcomes([whole], [cut], min_size=1 << 20) == (["ok"], False)


def test_each_kind_of_hardware_is_compared_with_its_own():
    fast, slow = measured("MI355X", speed=2), measured()
    assert outcomes([fast, slow], [slow, fast]) == (["ok"], False)
    assert outcomes([fast, slow], [slow, measured("MI355X")]) == (["slower"], True)
    [warning] = drift.compare({"x": [fast, slow]}, {"x": [slow]}, 5).warnings
    assert "MI355X" in warning


def test_gpus_with_no_name_go_by_their_target_or_else_get_a_warning():
    unnamed = measured("AMD Radeon Graphics")
    gfx942, gfx950 = (replace(unnamed, gpu_targets=[each]) for each in ("gfx942", "gfx950"))
    assert outcomes([gfx942], [gfx950]) == (["unlike"], False)
    assert not drift.compare({"x": [gfx942]}, {"x": [gfx942]}, 5).warnings
    assert drift.compare({"x": [gfx942]}, {"x": [unnamed]}, 5).warnings


@pytest.mark.parametrize(
    ("env", "targets"),
    [
        ({"GPU_TYPES": "gfx950", "GPU_TARGETS": "gfx942;gfx950"}, ["gfx950"]),
        ({"GPU_TARGETS": "gfx942:xnack-;gfx942:xnack+"}, ["gfx942"]),
        ({"GPU_TARGETS": "gfx942;gfx950"}, []),
    ],
)
def test_a_check_knows_its_gpus_from_the_host_or_from_the_only_target(env, targets):
    assert hardware.targets(env) == targets
