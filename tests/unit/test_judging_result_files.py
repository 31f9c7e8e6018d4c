"""Result files of rccl-tests and nccl-tests, and the ways that any input can arrive."""

import gzip
import json
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks.rccl_tests import formats, result_file
from imagebuild.checks.rccl_tests.verdict import Requirements, judge, summary
from tests.support.logs import SIZES, as_array, as_csv, as_lines, log, records, report
from tests.support.project import finished

WRITERS = [as_array, as_lines, as_csv]
FILES = {
    "array": as_array(records()),
    "lines": as_lines(records()),
    "csv": as_csv(records()),
    "csv with spaces": as_csv(records(), ", "),
    "csv without MPI": as_csv(records(mpi=False)),
    "report": json.dumps(report()),
    "report of one process": json.dumps(report(processes=1, gpus=8)),
    "indented report": json.dumps(report(), indent=2),
}
SAVERS = {
    "plain": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "gzipped UTF-16": lambda text: gzip.compress(text.encode("utf-16-be")),
}
SECRET = "hunter2hunter2"
ENV = [f"TOKEN={SECRET}", f"A=Test timeout {SECRET}", f"B=RCCL version 2{SECRET}"]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("N/A01e-na", max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("size"), inner),
    max_leaves=3,
)


def judged(text, **demands):
    return judge(text.splitlines(keepends=True), Requirements(**demands))


def reasons(text, **demands):
    return "; ".join(judged(text, **demands).reasons)


def places(value):
    """Yield every container of a JSON document with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize("kind", FILES)
def test_a_result_file_is_known_by_its_content(project, kind, save):
    project.write("any.log", SAVERS[save](FILES[kind]))
    found = project.run("judge", "any.log", "--json").expect(0).json
    [run] = found["runs"]
    assert (run["collective"], run["ranks"], run["hosts"]) == ("all_reduce", 8, 1)
    assert found["peak_busbw"] == pytest.approx(236.99, abs=0.01)
    assert sorted({row["size"] for row in found["rows"]}) == SIZES


@pytest.mark.parametrize("write", WRITERS)
class TestRecords:
    @pytest.mark.parametrize(
        ("at", "change", "reason"),
        [
            (5, {"wrong": "96"}, "wrong values at size 4096"),
            (5, {"wrong": "-1"}, "wrong values"),
            (4, {"wrong": "N/A"}, "not validated"),
            (5, {"wrong": "N/A"}, "not validated"),
            (5, {"wrong": ""}, "'wrong' is not a number"),
            (5, {"busBw": float("nan")}, "nan"),
            (5, {"time": -1}, "negative"),
            (27, {"busBw": 0}, "zero bandwidth"),
            (5, {"inPlace": 2}, "neither 0 nor 1"),
            (5, {"type": "\x1b[2J"}, "'type' is not a name"),
        ],
    )
    def test_one_bad_record_fails(self, write, at, change, reason):
        found = records()
        found[at] |= change
        assert reason in reasons(write(found)).replace("#", "")

    def test_nan_as_c_prints_it_is_named(self, write):
        found = records()
        found[5]["busBw"] = float("nan")
        assert "nan, infinite" in reasons(write(found).replace("NaN", "-nan"))

    def test_sendrecv_need_not_be_validated_in_place(self, write):
        found = records(name="SendRecv")
        for record in found[1::2]:
            record["wrong"] = "N/A"
        assert reasons(write(found)) == ""
        assert "not validated" in reasons(write(found[1::2]))

    def test_a_gap_fails_and_a_pass_says_that_it_cannot_be_sure(self, write):
        found = records(types=("float", "half"))
        assert "completeness is unknown" in judged(write(found)).notes[0]
        assert "only one of its two placements" in reasons(write(found[:-1]))
        assert "fewer records" in reasons(write(found[:-2]))

    def test_files_that_were_joined_are_runs_of_their_own(self, write):
        found = judged(write(records()) + write(records(ranks=1, name="AllGather")))
        assert [(run.collective, run.ranks) for run in found.runs] == [
            ("all_reduce", 8),
            ("all_gather", 1),
        ]
        assert found.reasons == []

    def test_ranks_are_processes_times_gpus(self, write):
        text = write([each | {"ranks": 1, "gpusPerRank": 8} for each in records()])
        assert "28 rows on 8 ranks" in summary(judged(text))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda r: r["config"].update(validation=0), "validation was off"),
        (lambda r: r["config"]["devices"].pop(), "imply at least 8"),
        (lambda r: r["config"]["devices"].pop(0), "rank 0 is missing"),
        (lambda r: r["results"].pop(), "13 of the 14 sizes"),
        (lambda r: r["results"].clear(), "no result rows"),
        (lambda r: r["results"][3].pop("in_place"), "lack a result group"),
        (lambda r: r["results"][3]["in_place"].update(nwrong=2.0), "wrong values"),
        (lambda r: r["results"][3]["in_place"].update(nwrong=None), "not validated"),
        (lambda r: r["results"][3]["in_place"].update(bus_bw="nan"), "nan"),
        (lambda r: r["out_of_bounds"].update(okay="false"), "footer reports wrong values"),
        (lambda r: r["average_bus_bandwidth"].update(okay="false"), "NCCL_TESTS_MIN_BW"),
        (lambda r: r.update(bitwise={"count": 1, "okay": "false"}), "further check"),
        (lambda r: r.update(errors=["unhandled system error"]), "holds an error"),
        (lambda r: r.pop("out_of_bounds"), "before the footer"),
        (lambda r: r.pop("end_time"), "incomplete"),
        (lambda r: r.pop("config"), "'config' is missing"),
    ],
)
def test_a_report_that_is_not_sound_fails(change, reason):
    found = report()
    change(found)
    assert reason in reasons(json.dumps(found))


@pytest.mark.parametrize(("old", "new"), [("bandwidth", "bandwidith"), ('"time"', '"cpu_time"')])
def test_a_report_s_other_spellings_are_read(old, new):
    assert judged(FILES["report"].replace(old, new)) == judged(FILES["report"])


def test_a_report_that_lists_every_device_of_a_process_must_list_them_all():
    found = report(processes=8)
    found["config"]["ngpus"] = 4
    assert reasons(json.dumps(found)) == ""
    del found["config"]["devices"][5]
    assert "rank 5 is missing" in reasons(json.dumps(found))


def test_a_report_may_stop_at_the_size_that_the_gpus_have_room_for():
    found = report(sizes=[1 << power for power in range(28, 35)])
    found["config"]["maximum_bytes"] = 1 << 40
    measured = judged(json.dumps(found))
    assert (measured.reasons, measured.rccl_version) == ([], "2.27.7")
    assert "no room for more" in measured.notes[0]
    found["results"].pop()
    assert "incomplete" in reasons(json.dumps(found))


@pytest.mark.parametrize("kind", FILES)
def test_a_result_file_earns_no_demand_that_it_does_not_show(project, kind):
    project.write("file", FILES[kind])
    project.run("judge", "file", "--net=IB").expect(5, "does not say which network")
    project.run("judge", "file", "--min-busbw=237").expect(5, "below the floor")
    project.run("judge", "file", "--min-busbw=nan").expect(2, "--min-busbw")
    project.run("judge", "file", "--min-busbw=236").expect(0)


@given(st.sampled_from(sorted(FILES)), st.floats(0, 1))
def test_a_result_file_that_is_cut_inside_a_record_fails(kind, share):
    text = FILES[kind].rstrip()
    end = int(share * (len(text) - 1))
    while end and "\n" in text[end - 1 : end + 1]:
        end -= 1
    assert reasons(text[:end])


@given(st.sampled_from([report, records]), JSON_VALUES, st.data())
def test_any_value_in_any_place_gets_a_verdict_that_is_json(project, make, value, data):
    document = make()
    found = list(places(document))
    container, key = found[data.draw(st.integers(0, len(found) - 1))]
    container[key] = value
    project.write("file", json.dumps(document))
    result = project.run("judge", "file", "--json")
    verdict = json.loads(result.out, parse_constant=pytest.fail)["verdict"]
    assert (result.code, verdict) in ((0, "pass"), (5, "fail"))


@given(st.sampled_from(sorted(FILES)), st.floats(0, 1), st.text('01,"\n\r\0{}[]: e', max_size=5))
def test_damage_to_a_file_with_a_wrong_value_in_every_record_never_passes(kind, share, junk):
    text = FILES[kind].replace('"0"', '"7"').replace('"nwrong": 0', '"nwrong": 7')
    at = int(share * len(text))
    assert reasons(text[:at] + junk + text[at + 2 :])


@pytest.mark.parametrize("text", ["[]", '[{"busBw":' + "[" * 100_000, '{"busBw":' + "9" * 9000])
def test_json_that_is_empty_or_endless_fails(text):
    assert reasons(text)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text,
        lambda text: text[: text.index("B=") + 40],
        lambda text: text[text.index("TOKEN") :],
        lambda text: f"+ cat out.json\n{text}",
        lambda text: log() + text,
        lambda text: text.replace('"env"', "env"),
        lambda text: text.replace('""', f'"cannot use {SECRET}"'),
    ],
    ids=range(7),
)
def test_a_report_s_environment_reaches_no_output(project, spoil, indent):
    project.write("good", log())
    project.write("file", spoil(json.dumps(report(env=ENV), indent=indent)))
    project.write("page.html", "")
    for command in (["judge"], ["compare", "--html=page.html", "good"], ["compare", "file"]):
        for options in ([], ["--json"]):
            result = project.run(*command, "file", *options)
            assert result.code in (0, 1, 2, 5)
            assert SECRET not in result.out + result.err + project.read("page.html")


@pytest.mark.parametrize("first", ['{"launcher": "x", "env": {}}\n', "[0] start\n", "a,b,c\n"])
def test_a_log_that_begins_like_a_result_file_is_a_log(first):
    assert judged(first + log()) == judged(log())


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (formats, "MAX_BYTES"),
        (formats, "MAX_LINES"),
        (result_file, "MAX_RECORDS"),
        (result_file, "MAX_RUNS"),
    ],
)
def test_a_result_file_past_a_limit_is_refused(project, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    project.write("big", as_lines(records() + records(ranks=4)))
    project.run("judge", "big").expect(2, "larger than the limit", "at big")
    project.run("compare", "big", "big").expect(2, "larger than the limit", "at big")


@pytest.mark.parametrize("text", [log(), FILES["report"]], ids=["log", "report"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:2], "cut short"),
        (lambda data: data[:200], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:10] + b"\xff" + data[11:], "corrupt"),
        (lambda data: data[:-8] + bytes(4) + data[-4:], "CRC"),
        (lambda data: data + b"junk", "corrupt"),
    ],
    ids=range(6),
)
def test_a_spoiled_gzip_file_is_refused_with_its_cause(project, text, spoil, cause):
    project.write("good", text)
    project.write("bad.gz", spoil(gzip.compress(text.encode())))
    project.run("judge", "bad.gz").expect(2, "bad.gz", "gzip", cause)
    project.run("compare", "good", "bad.gz").expect(2, "bad.gz", "gzip", cause)


class TestCompare:
    @pytest.mark.parametrize("kind", FILES)
    def test_takes_a_result_file_on_either_side(self, project, kind):
        project.write("file", FILES[kind])
        project.write("same", log())
        project.write("slow", log(speed=0.8))
        project.write("own", project.run("judge", "file", "--json").out)
        project.run("compare", "file", "slow").expect(1, "regression")
        for pair in (("same", "file"), ("file", "same"), ("own", "file")):
            assert len(project.run("compare", *pair, "--json").expect(0).json["rows"]) == len(SIZES)

    def test_a_cut_result_file_is_never_equal(self, project):
        project.write("whole", FILES["array"])
        project.write("cut", FILES["array"][:-3])
        project.run("compare", "whole", "cut").expect(1, "cut short or damaged")
        project.run("compare", "cut", "whole").expect(2, "cut short or damaged")

    @pytest.mark.parametrize(
        "text", ['{"schema": 1, "recipes": [{"checks": [1]}]}', '{"rows":' + "[" * 100_000, "{}"]
    )
    def test_other_json_is_refused(self, project, text):
        project.write("file", text)
        project.run("compare", "file", "file").expect(2, "not a result that imagebuild wrote")

    @pytest.mark.parametrize("kind", ["log", "own", "array", "csv", "report"])
    @pytest.mark.parametrize("pipes", ["ab", "aa"])
    def test_reads_each_pipe_once(self, project, kind, pipes):
        own = project.run("judge", project.write("log", log()), "--json").out
        content = (FILES | {"log": log(), "own": own})[kind].encode()
        for name in set(pipes):
            os.mkfifo(pipe := project.folder / name)
            threading.Thread(target=Path.write_bytes, args=(pipe, content), daemon=True).start()
        rows = project.run("compare", *pipes, "--json").expect(0).json["rows"]
        assert [row["change"] for row in rows] == [0] * len(SIZES)

    @pytest.mark.parametrize("pair", [("-", "log"), ("-", "-")])
    def test_reads_standard_input(self, project, pair):
        project.write("log", log())
        process = project.start("compare", *pair, stdin=subprocess.PIPE)
        assert "0 of 14 sizes" in finished(process, FILES["report"]).expect(0).out


def test_gzip_is_known_from_a_pipe_that_gives_its_first_byte_alone(project):
    content = gzip.compress(FILES["csv"].encode("utf-16"))
    os.mkfifo(pipe := project.folder / "pipe")

    def trickle():
        with pipe.open("wb", buffering=0) as file:
            file.write(content[:1])
            time.sleep(0.1)
            file.write(content[1:])

    threading.Thread(target=trickle, daemon=True).start()
    assert project.run("judge", "pipe").expect(0).out.startswith("pass")


def test_standard_input_may_be_a_socket(project):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(log().encode())
        ours.shutdown(socket.SHUT_WR)
        assert finished(project.start("judge", "-", stdin=theirs)).code == 0


def padded(text, before="", after=""):
    """As a spreadsheet saves it, which makes the header as long as the records."""
    header, *lines = text.splitlines()
    return "".join(f"{before}{line}{after}\n" for line in (f"{header},", *lines))


RESAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "a title": lambda text: f"Nightly run, rack 4\n\n{text}",
    "a padded title": lambda text: "Nightly run" + "," * 13 + f"\n{padded(text)}",
    "empty columns": lambda text: padded(text, ",,", ",,"),
    "a line that names the delimiter": lambda text: "sep=;\n" + text.replace(",", ";"),
}


@pytest.mark.parametrize("resave", RESAVED)
def test_csv_that_a_spreadsheet_saved_gives_the_same_result(resave):
    found = judged(RESAVED[resave](FILES["csv"]))
    assert (found, found.reasons) == (judged(FILES["csv"]), [])


def test_neither_a_failure_nor_a_record_is_taken_for_a_title():
    text = FILES["csv"]
    assert "before any header" in reasons(f"{text.splitlines()[-1]}\n{text}")
    assert "Test NCCL failure" in reasons(f"node-a: Test NCCL failure common.cu:1\n{text}")


def test_a_report_with_numbers_as_text_gives_the_same_result():
    as_text = json.dumps(json.loads(FILES["report"], parse_int=str, parse_float=str))
    assert judged(as_text) == judged(FILES["report"])
    assert "2.27.7" in repr(judged(as_text))


def test_compare_refuses_a_file_whose_later_rows_it_would_not_see(project, monkeypatch):
    for module in ("checks.rccl_tests.result_file", "commands.compare"):
        monkeypatch.setattr(f"imagebuild.{module}.MAX_ROWS", 28)
    project.write("a.csv", as_csv(records(types=("float", "half"))))
    project.write("b.csv", as_csv(records() + records(speed=0.5, types=("half",))))
    project.run("compare", "a.csv", "b.csv").expect(2, "not all would be compared")
