import gzip
import json
import re
import subprocess
import tracemalloc
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks.rccl_tests.verdict import Requirements, judge
from tests.support.logs import SIZES, info, log, pieces, public_samples
from tests.support.project import finished

PREFIXES = [
    "",
    "[1,0]<stdout>:",
    "[prterun-node-a-7@1,0]<stdout>: ",
    " 0: ",
    "[0] ",
    "2026-12-25T07:40:42.1234567Z ",
    "gpu\tRun tests\t2026-12-25T07:40:42.1234567Z  0: ",
    "#12 3.450 ",
    "1776962610.61 ",
]


def judged(text, **demands):
    return judge(text.splitlines(keepends=True), Requirements(**demands))


def at(size, index, text, placement=1):
    def cell(row, group, values):
        return (
            [*values[:index], text, *values[index + 1 :]]
            if (row, group) == (size, placement)
            else values
        )

    return cell


@pytest.mark.parametrize("entry", public_samples(), ids=lambda entry: entry["file"])
def test_the_public_logs_where_they_are_at_hand(project, entry):
    result = project.run("judge", entry["path"], "--json").expect(
        0 if entry["verdict"] == "pass" else 5
    )
    found = result.json | {key: len(result.json[key]) for key in ("rows", "runs")}
    # The index counts parameter lines, but rows without one belong to a run too.
    entry = entry | {"runs": entry["runs"] or min(entry["rows"], 1)}
    keys = ("verdict", "rows", "runs", "avg_busbw", "net")
    assert {key: found[key] for key in keys} == {key: entry[key] for key in keys}


@pytest.mark.parametrize("format", "ABCDE")
def test_a_healthy_run_passes_in_each_format(project, format):
    project.write("log", log(format) + info("Using network IB"))
    found = project.run("judge", "log", "--json").expect(0).json
    assert [row["size"] for row in found["rows"]] == SIZES
    assert (found["peak_busbw"], found["net"]) == (236.99, "IB")
    assert (found["rccl_version"], found["rccl_path"]) == (
        "2.27.7-HEAD:1234567",
        "/opt/rccl/lib/librccl.so.1",
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (log(cell=at(4096, 3, "96")), "wrong values at size 4096"),
        (log(cell=at(4096, 3, "1.04858e+06")), "wrong values"),
        (log("A", cell=at(4096, 3, "1e-03")), "wrong values"),
        (log("A", cell=at(4096, 3, "0e+00*")), "wrong values"),
        (log(cell=at(4096, 3, "N/A", 0)), "not validated"),
        (log(cell=at(4096, 3, "N/A")), "not validated"),
        (log(cell=at(4096, 2, "-nan")), "nan"),
        (log(cell=at(4096, 1, "inf")), "infinite"),
        (log(cell=at(1 << 20, 2, "0.00")), "zero bandwidth"),
        (log().replace("validation: 1", "validation: 0"), "validation was off"),
        (log().replace("0 OK", "2 FAILED"), "the footer reports wrong values"),
        (log().replace(" \n", " FAILED\n"), "NCCL_TESTS_MIN_BW"),
        (re.sub(r"(?m)^ +\d.*\n", "", log()), "no result rows"),
        (re.sub(r"(?m)^ +4096 +1024.*\n", "", log()), "13 of the 14 sizes"),
        (log().replace("4096          1024", "2048           512"), "repeated"),
        (re.sub(r"(?<=bandwidth    : ).*", "-nan", log()), "average bus bandwidth is nan"),
        (log() + "[node-a:7] Signal: Segmentation fault (11)\n", "Segmentation fault"),
        (log() + "run.sh: line 9: 7 Killed all_reduce_perf\n", "Killed"),
        (log() + "# Collective test starting: alltoall_perf\n", "run 2 (alltoall): "),
        (log() + log(cell=at(4096, 3, "1")) + log(), "run 2 (all_reduce): wrong values"),
        ("invalid option '?'\nUSAGE: all_reduce_perf\n", "invalid option"),
        ("", "no rccl-tests run"),
    ],
    ids=lambda value: value if 0 < len(value) < 40 else "log",
)
def test_what_exits_0_and_is_no_success_fails(project, text, reason):
    project.write("log", text.encode())
    assert project.run("judge", "log", "--json").expect(5, reason).json["verdict"] == "fail"


@pytest.mark.parametrize(
    "text",
    [
        log(
            collective="alltoall",
            cell=lambda _, group, values: [*values[:3], "N/A" if group else "0"],
        ),
        log("C").replace("     sum", " " * 8),
        log("A").replace("     sum", " " * 8),
        log().replace("     time", "  cputime"),
        re.sub(r"(?m)^( +\d.*)", r"\1  RING  SIMPLE  32  2026-12-25 07:40:42", log("E")),
        log()
        .replace("maxBytes 8388608", "maxBytes 99999999")
        .replace("# Using", "# Reducing maxBytes to 9000000 due\n# Using"),
        re.sub(r"(?s)(\n +1024 +256.*\n)(?=# Out)", r"\1# Testing 2 cycle.\1", log()),
        log() + 'node-a:1:1 [0] init.cc:1 NCCL WARN Missing "iommu=pt" from kernel command line\n',
    ],
    ids=range(8),
)
def test_what_is_unusual_and_healthy_passes(text):
    assert judged(text).reasons == []


def test_one_rank_passes_on_algbw_and_says_so(project):
    project.write("log", log(ranks=1))
    assert "nothing was communicated" in project.run("judge", "log").expect(0).out


def test_a_known_message_gets_its_likely_cause(project):
    project.write("log", "h: Test CUDA failure common.cu:1 'no ROCm-capable device is detected'\n")
    project.run("judge", "log").expect(5, "Likely cause: the container has no GPU")


def test_every_rank_must_have_used_the_network_that_is_demanded():
    def used(*names):
        text = log(ranks=2, hosts=("a", "b"))
        return text + "".join(
            info(f"Using network {name}", pid=pid) for pid, name in enumerate(names)
        )

    assert judged(used("RCCL-ANP", "RCCL-ANP"), networks=("RCCL-ANP",), hosts=2).reasons == []
    assert (
        "the network Socket"
        in judged(used("RCCL-ANP", "Socket"), networks=("RCCL-ANP",)).reasons[0]
    )
    assert "only 1 of 2 ranks" in judged(used("RCCL-ANP"), networks=("RCCL-ANP",)).reasons[0]
    assert "2 of 4 nodes" in judged(used(), hosts=4).reasons[0]
    assert "fell back to TCP" in judged(used("Socket", "Socket")).notes[0]


@given(
    st.sampled_from("ABCDE"),
    st.sampled_from(PREFIXES),
    st.sampled_from(["node-a", "3fa2b9", "sum1"]),
    st.randoms(),
)
def test_prefixes_colours_and_debug_lines_inside_rows_change_no_row(format, prefix, host, random):
    noise = [
        "",
        "",
        info("AllReduce: opCount 4 count 1024 datatype 7 op 0", host),
        f"\n[2026-12-25 07:40:42] {host}:1:1 [0] /src/init.cc:1 NCCL WARN 4096 1024 is large\n",
        "[1776962610.613053] [node-b:3557 :0] parser.c:2033 UCX  WARN  unused variable\n",
    ]
    text = "".join(piece + random.choice(noise) for piece in pieces(format, hosts=(host,)))
    text = "".join(f"\x1b[32m{prefix}\x1b[0m{line}\n" for line in text.splitlines())
    assert judged(text) == judged(log(format, hosts=(host,)))


@given(st.sampled_from("ABCDE"), st.floats(0, 1))
def test_a_log_that_is_cut_anywhere_before_its_average_fails(format, share):
    text = log(format)
    assert judged(text[: int(share * text.rindex(": "))]).reasons


@given(
    st.lists(st.tuples(st.floats(0, 1), st.text("019.e-*N/A #\n[]:nai", max_size=9)), max_size=6)
)
def test_a_damaged_log_gets_a_verdict_that_is_json(project, damage):
    text = log()
    for share, junk in damage:
        text = text[: int(share * len(text))] + junk + text[int(share * len(text)) + 3 :]
    project.write("log", text)
    result = project.run("judge", "log", "--json")
    assert (result.code, json.loads(result.out, parse_constant=pytest.fail)["verdict"]) in (
        (0, "pass"),
        (5, "fail"),
    )


@pytest.mark.parametrize(
    "content",
    [
        log().encode("utf-16"),
        log().encode("utf-8-sig"),
        log().replace("\n", "\r\n").encode(),
        gzip.compress(log().encode()),
        b"\xff\x00\n" + log().encode(),
    ],
    ids=range(5),
)
def test_a_log_is_read_however_it_was_saved(project, content):
    project.write("log", content)
    assert len(project.run("judge", "log", "--json").expect(0).json["rows"]) == len(SIZES)


def test_a_log_is_read_from_a_pipe(project):
    assert finished(project.start("judge", "-", stdin=subprocess.PIPE), log()).code == 0
    project.run("judge", "gone.log").expect(2, "cannot read gone.log")


def test_memory_does_not_grow_with_the_log():
    lines = chain(
        repeat(info("Channel 00/0 : 0[0] -> 1[1] via P2P/IPC"), 50_000), log().splitlines(True)
    )
    tracemalloc.start()
    try:
        assert not judge(f"{line} " for line in lines).reasons
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()


class TestCompare:
    @pytest.mark.parametrize(
        ("later", "options", "code"),
        [
            (log(speed=0.97), [], 0),
            (log(speed=1.5), [], 0),
            (log("B", speed=0.9), [], 1),
            (log(speed=0.9), ["--tolerance=15"], 0),
            (log(cell=at(1 << 16, 2, "1.00")), [], 1),
            (log(cell=at(1 << 16, 2, "1.00")), ["--min-size=1M"], 0),
            (log(cell=at(1 << 16, 3, "7")), [], 1),
            ("nothing", [], 1),
            (log(speed=0.5), ["--min-size=2G"], 2),
            (log(speed=0.9), ["--tolerance=15%"], 0),
            (log(collective="alltoall"), [], 2),
        ],
        ids=range(11),
    )
    def test_exits_1_on_a_regression(self, project, later, options, code):
        project.write("a.log", log())
        project.write("b.log", later)
        project.run("compare", "a.log", "b.log", *options).expect(code)

    def test_takes_json_and_writes_a_page(self, project):
        project.write("a.log", log())
        project.write("<b>.log", log(speed=0.5))
        project.write("a.json", project.run("judge", "a.log", "--json").out)
        found = (
            project.run("compare", "a.json", "<b>.log", "--json", "--html=page.html").expect(1).json
        )
        assert (found["rows"][-1]["change"], found["rows"][-1]["regressed"]) == (-50.0, True)
        page = project.read("page.html")
        assert (page.count("<polyline"), "&lt;b&gt;.log" in page) == (2, True)
