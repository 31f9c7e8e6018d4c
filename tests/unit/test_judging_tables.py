"""A log's table in any layout, and its list of ranks."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks.rccl_tests.verdict import judge
from tests.support.logs import SIZES, info, log, public_samples

EXTRA = {"hipevt": "2.78", "i_cv%": "46.28", "algo": "RING", "timestamp": "2026-01-02 03:04:05"}


def judged(text):
    return judge(text.splitlines(keepends=True))


def rearranged(text, arrange):
    """Rewrite a table. `arrange` takes and returns a line's pairs of column name and cell."""
    names = re.search(r"#( +size.*)", text)[1].split()

    def header(_):
        return "#  " + "  ".join(name for name, _ in arrange([(name, "") for name in names]))

    def row(found):
        pairs = list(zip(names, found[0].split(), strict=True))
        return "  " + "  ".join(cell for _, cell in arrange(pairs))

    return re.sub(r"(?m)^ +\d.*", row, re.sub(r"# +size.*", header, text))


def without_ranks(text, ranks):
    return re.sub(rf"(?m)^.*# +Rank +(?:{'|'.join(map(str, ranks))}) .*\n", "", text)


def wrong_in_place(size, placement, values):
    return [*values[:3], "3"] if (size, placement) == (4096, 1) else values


@given(
    st.permutations(range(5)),
    st.permutations(range(4)),
    st.lists(st.tuples(st.integers(0, 13), st.sampled_from(sorted(EXTRA))), max_size=4),
    st.sampled_from([None, wrong_in_place]),
)
def test_the_order_of_columns_and_extra_ones_change_nothing(head, group, extras, cell):
    def arrange(pairs):
        moved = [pairs[at] for at in head] + [pairs[first + at] for first in (5, 9) for at in group]
        for at, name in extras:
            moved.insert(at, (name, EXTRA[name]))
        return moved

    assert judged(rearranged(log(cell=cell), arrange)) == judged(log(cell=cell))


@pytest.mark.parametrize(
    "arrange",
    [
        lambda pairs: pairs[:9],
        lambda pairs: [pair for pair in pairs if pair[0] not in ("count", "redop", "root")],
        lambda pairs: [(name.upper(), cell) for name, cell in pairs],
        lambda pairs: [(name.replace("bw", "bw(GB/s)"), cell) for name, cell in pairs],
        lambda pairs: pairs[5:] + pairs[:5],
    ],
    ids=["one group", "few columns", "capitals", "units", "results first"],
)
def test_a_fork_s_table_passes(arrange):
    found = judged(rearranged(log(), arrange))
    assert (found.reasons, found.runs[0].peak_busbw) == ([], 236.99)
    assert [row.size for row in found.rows] == SIZES


def test_a_table_without_a_check_column_fails():
    text = rearranged(log(), lambda pairs: [pair for pair in pairs if pair[0] != "#wrong"])
    assert "not validated" in judged(text).reasons[0]


def test_rows_that_lack_a_group_of_the_header_are_reported_and_fail():
    found = judged(re.sub(r"(?m)^( +\d.*?)(?: +\S+){4}$", r"\1", log()))
    assert [len(row.results) for row in found.rows] == [1] * len(SIZES)
    assert "lack a result group" in found.reasons[0]


@given(st.sampled_from("ABCDE"), st.integers(2, 32), st.data())
def test_a_log_without_some_of_its_rank_lines_fails(format, ranks, data):
    text = log(format, ranks)
    first_of_tail = st.integers(0, ranks - 1).map(lambda first: range(first, ranks))
    gone = data.draw(st.sets(st.integers(0, ranks - 1), min_size=1) | first_of_tail)
    assert judged(text).reasons == []
    assert "rank" in judged(without_ranks(text, gone)).reasons[0]


@given(
    st.sampled_from(["all_reduce", "all_gather", "alltoall", "broadcast"]),
    st.sampled_from("CD"),
    st.integers(1, 300),
    st.floats(0.01, 50),
)
def test_rounded_figures_never_make_a_whole_list_look_short(collective, format, ranks, speed):
    factors = {"all_reduce": 2 * (ranks - 1) / ranks, "broadcast": 1}
    factor = factors.get(collective, (ranks - 1) / ranks)

    def cell(size, placement, values):
        algbw = size / float(values[0]) / 1e3
        shown = (f"{v:.2f}" if v < 1000 else f"{v:.1f}" for v in (algbw, algbw * factor))
        return [values[0], *shown, "0"]

    text = log(format, ranks, speed, collective=collective, cell=cell)
    if collective == "broadcast":
        text = text.replace("sum      -1", "none       0")
    assert judged(text).reasons == []


def broadcast():
    def cell(size, placement, values):
        return [values[0], values[1], values[1], "0"]

    return log(collective="broadcast", cell=cell)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (broadcast().replace("nGpus 1", "nGpus 4"), "rank 7 is missing"),
        (broadcast() + info("comm 0x1 rank 0 nranks 8 cudaDev 0"), "RCCL says that it had 8"),
        (
            re.sub(
                r"(?m)^( +(\d+) +)\d+",
                lambda row: f"{row[1]}{int(row[2]) // 32}",
                broadcast().replace("broadcast", "all_gather"),
            ),
            "imply at least 8",
        ),
    ],
    ids=["GPUs per process", "debug line", "count"],
)
def test_a_missing_last_rank_is_noticed_without_the_bandwidth(text, reason):
    assert judged(text).reasons == []
    assert reason in judged(without_ranks(text, [7])).reasons[0]


def test_rank_lines_that_the_program_itself_cut_are_not_missed():
    text = without_ranks(log(ranks=32).replace("nGpus 1", "nGpus 32"), range(23, 32))
    found = judged(text.replace("RCCL version", "#  Rank 2...\nRCCL version"))
    assert (found.reasons, found.runs[0].ranks) == ([], 32)


def test_a_rank_line_with_a_debug_line_inside_still_counts():
    assert judged(log().replace("Pid 103 on", f"Pid 103 on{info('Init')}")).reasons == []


def test_a_run_that_is_split_into_groups_passes():
    others = "".join(f"#  Rank {rank} Group 1 Pid 1 on node-b device 0\n" for rank in range(8, 16))
    assert judged(log().replace("RCCL version", f"{others}RCCL version")).reasons == []


@pytest.mark.parametrize(
    "entry",
    [entry for entry in public_samples() if entry["verdict"] == "pass"],
    ids=lambda entry: entry["file"],
)
def test_a_public_log_fails_without_any_one_rank_line_of_its_first_run(entry):
    lines = entry["path"].read_text().splitlines(keepends=True)
    assert judge(lines).reasons == []
    for at, line in enumerate(lines):
        if "Out of bounds" in line:
            break
        if re.search(r"# +Rank +\d", line):
            assert judge(lines[:at] + lines[at + 1 :]).reasons, line
