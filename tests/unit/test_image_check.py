"""The image check's decisions that need no engine."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks import definitions, linkage
from imagebuild.checks.definitions import Check
from imagebuild.checks.image import entry_point
from imagebuild.host.job import Exit, Job
from imagebuild.release import rule
from tests.unit.test_release_rule import CPU, RELEASED, verdict_of


@pytest.mark.parametrize(
    ("words", "line", "hands_over"),
    [
        ("/enter", 'exec "$@"', True),
        ("/enter", '    exec "${@:-bash}"', True),
        ("/enter", '"$@"', True),
        ("/enter", 'source /env && "$@"', True),
        ("/enter", 'LD_PRELOAD=/x.so exec "$@"', True),
        ("/enter", 'exec env A=1 numactl --interleave=all "$@"', True),
        ("/enter", 'exec gosu "$USER" "$@"', True),
        ("/enter", 'exec conda run --no-capture-output -n base "$@"', True),
        ("/bin/bash -eo pipefail /enter", 'exec "$@"', True),
        ("/usr/bin/tini -g -- /enter", 'exec "$@"', True),
        ("""bash -c '. /env; exec "$@"' --""", "", True),
        ("/usr/bin/env A=1", "", True),
        ("conda run -n base", "", True),
        ("/bin/bash -lc", "", True),
        ("/enter", 'exec python3 -m server "$@"', False),
        ("/enter", '# exec "$@"', False),
        ("/enter", '    "$@"', False),
        ("/enter", 'retry() { "$@" || "$@"; }', False),
        ("/enter", 'for word in "$@"; do', False),
        ("/enter", 'echo "$@"', False),
        ("/enter serve", 'main "$@"', False),
        ("/usr/bin/env python3 /enter", 'exec "$@"', False),
        ("tini -- vllm serve", "", False),
        ("/bin/sh -c serve", "", False),
        ("/bin/bash", "", False),
    ],
)
def test_only_an_entry_point_that_hands_over_is_run(words, line, hands_over):
    command = entry_point.through(shlex.split(words), {"/enter": [line]}, "survey")
    assert (command is not None) == hands_over


def test_what_a_launcher_or_an_interpreter_is_given_must_be_there_too():
    assert entry_point.programs(["tini", "--", "/app", "/data"]) == ["tini", "/app"]
    assert entry_point.scripts(["env", "A=1", "python3", "/app.py", "/data"]) == ["/app.py"]
    assert entry_point.scripts(["/app", "/data"]) == []


WORDS = st.sampled_from(["env", "bash", "-c", "-n", "conda", "run", "A=1", "", "a b", '"$@"'])


@given(st.lists(WORDS | st.text(max_size=4), max_size=6))
def test_an_entry_point_is_run_as_it_is_written(words):
    command = entry_point.through(words, {}, "survey")
    assert command is None or command[: len(words)] == words
    assert set(entry_point.programs(words) + entry_point.scripts(words)) <= set(words)


KINDS = "elf link dangling closed owner has real loading asking loaded refused shadowed unreadable"
FIELDS = st.sampled_from([*KINDS.split(), "", "0", "3 native", "f 600", "/opt/a/lib/libx.so"])


@given(st.lists(st.lists(FIELDS | st.text(max_size=4), max_size=5).map("\t".join)))
def test_no_output_of_an_image_breaks_the_judge(lines):
    _, detail = linkage.judge(lines)
    assert detail


@pytest.mark.parametrize(
    ("where", "variable", "passes"),
    [
        ("", "LD_LIBRARY_PATH", False),
        ("in a login shell", "LD_LIBRARY_PATH", False),
        ("in an interactive shell", "LD_PRELOAD", False),
        ("behind the entry point", "PATH", False),
        ("in a login shell", "PATH", False),
        ("", "OPAL_LIBDIR", False),
        ("", "UCX_MODULE_DIR", False),
        ("", "NCCL_NET_PLUGIN", False),
        ("", "PATH", True),
        ("", "UCX_HOME", True),
        ("with ROCm's lib first", "LD_LIBRARY_PATH", True),
    ],
)
def test_a_way_to_the_bases_copy_fails_if_the_image_itself_takes_it(where, variable, passes):
    lines = [f"shadowed\t{where}\t{variable}\t/theirs/x\t/opt/a/x"]
    passed, detail, warnings = linkage.outcome(lines, ())
    assert passed == passes
    assert f"{variable} leads to /theirs/x" in (warnings[0] if passes else detail)
    assert linkage.outcome(lines, ["/theirs"])[::2] == (True, ())


def test_an_earlier_versions_image_answers_only_for_what_was_asked_then():
    link = ["earlier", "prefix\t/opt/a", "dangling\t/gone\t/opt/a/link"]
    passed, _, [warning] = linkage.outcome(link, ())
    assert passed
    assert "/opt/a/link" in warning
    assert not linkage.judge(link[1:])[0]

    program = ["elf\t3 native\t/opt/a/x", "loading\t/opt/a/x\tprogram", "\tlibx.so => not found"]
    assert not linkage.judge([*link, *program, "loaded\t0"])[0]


def image_check(*exceptions, folders="/opt/a"):
    env = {"FOLDERS": folders, "EXCEPTIONS": "\n".join(exceptions)}
    return Check("libraries resolve", "static", Job(b"", env), judge="linkage")


STRICT, LENIENT, NO_PREFIX = image_check(), image_check("/opt/a/*"), image_check(folders="")


@pytest.mark.parametrize(
    ("check", "history", "is_allowed"),
    [
        (STRICT, [(LENIENT, "pass")], False),
        (LENIENT, [(STRICT, "fail")], False),
        (LENIENT, [(STRICT, "fail"), (LENIENT, "pass")], True),
        (STRICT, [(STRICT, "fail"), (LENIENT, "pass")], False),
        (LENIENT, [(STRICT, "pass"), RELEASED], True),
        (STRICT, [(CPU, "pass")], False),
        (NO_PREFIX, [(CPU, "pass")], True),
        (NO_PREFIX, [(NO_PREFIX, "skip")], False),
        (NO_PREFIX, [(NO_PREFIX, "fail")], False),
        (NO_PREFIX, [(image_check("/x", folders=""), "pass")], False),
    ],
)
def test_a_result_counts_for_the_exceptions_that_it_was_reached_with(check, history, is_allowed):
    assert rule.decide([check], verdict_of(history), ()).allows_release == is_allowed


@pytest.mark.parametrize(
    "error",
    [
        "[1712.5] [node:7 :0]  ib_md.c:309  UCX  ERROR ibv_reg_mr(address=0x7f) failed",
        "[1712.5] [node:7 :0]  ucc_lib.c:1  UCC  ERROR no TL is usable",
        "node:7:7 [0] misc/ibvwrap.cc:9 NCCL WARN Call to ibv_create_qp failed",
        "[node:7] PMIX ERROR: UNREACHABLE in file server.c",
        "app: symbol lookup error: libuct_ib.so: undefined symbol: ibv_x",
        "app: error while loading shared libraries: libx.so",
    ],
)
def test_a_failed_check_shows_an_error_from_far_before_its_end(error):
    lines = ["starting\n", f"{error}\n", *(f"frame {number}\n" for number in range(60))]
    assert error in definitions.judge(CPU, Exit(1), lambda: lines).detail.splitlines()


@pytest.mark.parametrize(
    ("path", "passes"),
    [
        ("/usr/lib/x86_64-linux-gnu/slurm-wlm/sched_backfill.so", True),
        ("/usr/lib/x86_64-linux-gnu/libibverbs/libionic-rdmav34.so", False),
        ("/usr/lib/x86_64-linux-gnu/libionic.so.1", False),
        ("/opt/vendor/lib/plugin.so", False),
    ],
)
def test_only_a_packages_private_plugin_may_lack_its_host(path, passes):
    added = [f"elf\t3 native\t{path}", f"packaged\t{path.removeprefix('/usr')}"]
    trace = [f"loading\t{path}\tlibrary", f"undefined symbol: of_host\t({path})", "loaded\t0"]
    assert linkage.judge([*added, *trace])[0] == passes
