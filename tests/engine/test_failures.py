import os
import pty
import signal
import socket
import time
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

import pytest

from imagebuild.engine.connection import Client
from tests.support import docker
from tests.support.project import component, finished


def test_a_failed_step_shows_what_matters_and_blocks_only_its_dependants(
    project, bases, base, builder
):
    project.env |= builder
    # buildx shows only what BuildKit has not dropped.
    size = 90_000 if builder.get("IMAGEBUILD_BUILDER") == "buildx" else 4_500_000
    noisy = f"""
        echo 'x.c:1: error: the cause'
        head -c {size} < <(yes $'noise \\xff\\xfe')
        echo; echo 'the last words'; exit 7
    """
    components = {"bad": component(noisy), "after": component(needs=["bad"]), "good": component()}
    project.recipe(base, components=components)
    result = project.build().expect(
        4, "step bad failed with exit status 7", "the cause", "the last words"
    )
    assert result.actions == {
        "bad": "failed",
        "good": "built",
        "after": "blocked",
        "image": "blocked",
    }
    assert result.step("image")["reason"] == "bad failed"
    assert len(result.err) < 5000
    assert Path(result.step("bad")["log"]).read_text().count("noise ") == size // 9
    assert [image["Labels"]["imagebuild.step"] for image in bases.made()] == ["good"]
    assert project.run("plan", "app", "--json").built == {"bad", "after"}
    assert not bases.temporary_names()
    if not builder:
        assert finished(project.start("shell", "app", "-c", "echo $PREFIX")).out == "/opt/bad\n"


@pytest.mark.parametrize("builder", ["default", "buildx"], indirect=True)
def test_a_failed_step_keeps_its_last_words_while_imagebuild_is_held_up(project, base, builder):
    project.env |= builder
    script = """
        echo started; sleep 1
        for n in {1..40}; do head -c 2000 < <(yes); sleep 0.02; done
        echo 'the last words'; exit 7
    """
    project.recipe(base, components={"bad": component(script)})
    process = project.start("build", "app")
    project.wait_until_logged("bad", "started\n")
    process.send_signal(signal.SIGSTOP)
    time.sleep(8)  # buildx waits 5 s at most for the output of a build that has failed.
    process.send_signal(signal.SIGCONT)
    finished(process).expect(4, "step bad failed with exit status 7", "the last words")
    if builder:  # It has stopped the build itself, and not sat out the script's wait.
        [log] = project.home.rglob("bad.log")
        assert log.read_text().endswith("The script ended with status 7\n")


def test_the_log_of_a_step_that_prints_5_mb_is_whole(project, base):
    lines = [f"{number} {'x' * 500}" for number in range(10_000)]
    prints = f'for n in {{0..9999}}; do echo "$n {"x" * 500}"; done; echo "$FILES"'
    app = component(prints, kind="system", install=f"{prints}; exit 3")
    project.recipe(base, components={"app": app, "other": component(f"{prints}; touch $PREFIX/a")})
    result = project.build().expect(4, "step app.install failed with exit status 3")
    for step, folder in (("app", "app"), ("other", "other"), ("app.install", "app")):
        logged = Path(result.step(step)["log"]).read_text().splitlines()
        first = logged.index(lines[0])
        assert logged[first : first + len(lines) + 1] == [*lines, f"/imagebuild/{folder}"]


def test_scripts_fail_wherever_bash_can_tell(project, base):
    scripts = {
        "pipe": 'false | tee "$PREFIX/log"',
        "unset": 'touch "$PREFIX/$NOT_SET"',
        "substitution": 'x=$(false; echo a); touch "$PREFIX/$x"',
        "empty": "true",
        "killed": "exit 137",
    }
    project.recipe(base, components={name: component(text) for name, text in scripts.items()})
    said = (
        "line 1, failed with status 1",
        "NOT_SET: unbound",
        "put nothing in $PREFIX",
        "lack of memory",
    )
    result = project.build("--parallel=4").expect(4, *said)
    assert [result.actions[name] for name in scripts] == ["failed"] * 5


def test_two_components_may_share_a_folder_but_not_a_file(project, base):
    script = 'mkdir -p "$PREFIX/bin"; touch "$PREFIX/bin/{}"'
    both = {name: component(script.format("tool"), prefix="/opt/shared") for name in "ab"}
    project.recipe(base, components=both)
    project.build().expect(4, "a and b both install /opt/shared/bin/tool")
    result = project.build("--set", "b.build=" + script.format("other")).expect(0)
    assert docker.run(result.recipe["image"], "ls /opt/shared/bin") == "other\ntool"


def test_a_base_that_does_not_fit_is_refused_before_anything_compiles(project, bases):
    base = bases.new(
        "RUN cd /opt && mkdir -p rocm-7/.info && echo 7.1.0-20 >rocm-7/.info/version"
        " && ln -s rocm-7 rocm && ln -s /usr/lib rocm-7/lib"
    )
    project.recipe(base, components={"a": component()})
    for setting, said in {
        "a.prefix=/opt/rocm": "/opt/rocm is a symbolic link in the base",
        "a.prefix=/opt/rocm/a": "/opt/rocm is a symbolic link in the base",
        "a.prefix=/opt/rocm-7": "/opt/rocm-7/lib is a symbolic link in the base",
        "a.prefix=/opt/rocm-7/.info": "the base already has files in /opt/rocm-7/.info",
        "a.from_base=/opt/moved": "has no /opt/moved",
        "base.rocm=7.0.2": "base.rocm is 7.0.2, but the image has ROCm 7.1.0",
        "base.platform=linux/arm64": "the base is for linux/amd64",
    }.items():
        project.build("--set", setting).expect(2, said)
    assert not bases.made()


def test_a_missing_base_is_named(project, repository):
    project.recipe(f"{repository}:missing")
    project.build().expect(
        6, f"{repository}:missing is not in the engine, nor in its registry", "app.yaml:2"
    )
    project.recipe("imagebuild.local/missing:1")
    project.build().expect(6, "imagebuild.local/missing:1 is not in the engine")


def test_a_library_that_is_missing_or_shadowed_is_named(project, bases):
    library = "echo 'int f(){return 0;}' | gcc -shared -xc - -Wl,-soname,%s -o %s/%s"
    program = "echo 'int f(); int main(){return f();}' | gcc -xc - -xnone %s -o $PREFIX/%s"
    script = [
        'mkdir "$PREFIX/lib"',
        library % ("libours.so.1", "$PREFIX/lib", "libours.so.1"),
        library % ("libgone.so.1", ".", "libgone.so.1"),
        program % ("$PREFIX/lib/libours.so.1 -Wl,--disable-new-dtags,-rpath,/old", "shadowed"),
        program % ("libgone.so.1", "broken"),
    ]
    base = bases.new(
        "RUN mkdir /old && " + library % ("libours.so.1", "/old", "libours.so.1"), "tools"
    )
    project.recipe(base, components={"a": component("\n".join(script))})
    project.build().expect(
        5,
        "libours.so.1 resolves to /old/libours.so.1, not to our /opt/a/lib/libours.so.1",
        "libgone.so.1 is not found; was it there only at build time? (for /opt/a/broken)",
    )


@pytest.mark.parametrize(
    ("builder", "number", "where"),
    [
        ("default", signal.SIGINT, "build"),
        ("default", signal.SIGTERM, "install"),
        ("classic", signal.SIGTERM, "build"),
        ("buildx", signal.SIGTERM, "build"),
    ],
    indirect=["builder"],
)
def test_a_signal_stops_what_runs_and_keeps_what_is_finished(
    project, bases, base, builder, number, where
):
    """test_contract.py stops a check."""
    project.env |= builder
    # BuildKit's containers are in no list. The script's connection shows whether it still runs.
    with socket.create_server(("127.0.0.1", 0)) as server:
        waits = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}; sleep 600"
        slow = {
            "build": {"slow": component(waits, needs=["quick"])},
            "install": {"slow": {"kind": "system", "install": waits, "needs": ["quick"]}},
        }[where]
        project.recipe(base, components={"quick": component(), **slow})
        process = project.start("build", "app", "--json")
        server.settimeout(200)
        try:
            connection, _ = server.accept()
        finally:
            process.send_signal(number)
    result = finished(process).expect(130, "interrupted")
    with connection:
        connection.settimeout(120)
        assert connection.recv(1) == b""
    assert result.actions["quick"] == "built"
    assert "Traceback" not in result.err
    assert not bases.containers() + bases.temporary_names()
    assert project.run("plan", "app", "--json").built == set(slow)


def test_a_terminal_shows_each_step_with_its_elapsed_time(project, base):
    project.recipe(base, components={"slow": component('echo linking; sleep 2; touch "$PREFIX/a"')})
    ours, theirs = pty.openpty()
    process = project.start(
        "build", "app", "--step=slow", stderr=theirs, env=project.environment(CI="", TERM="xterm")
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 1 << 16):
            shown += chunk
    os.close(ours)
    assert finished(process).code == 0
    frames = {
        line.split("s")[0]
        for line in shown.decode().replace("\r", "\n").split("\n")
        if "linking" in line
    }
    assert len(frames) > 2


def test_a_finish_script_that_fails_stops_those_after_it(project, bases, base):
    components = {
        "a": {"from_base": "/usr", "finish": "echo the cause; exit 7"},
        "b": {"from_base": "/etc", "finish": "echo went on", "needs": ["a"]},
    }
    project.recipe(base, components=components)
    result = project.build().expect(4, "step image failed with exit status 7", "the cause")
    assert "went on" not in result.err
    assert not bases.made()


def test_a_step_that_runs_out_of_space_names_the_engines_folder(project, base, engine):
    project.recipe(base, components={"a": {"kind": "system", "install": "echo more >/dev/full"}})
    project.build().expect(4, f"Free some space in the engine's {engine.info()['DockerRootDir']}")


def test_a_check_whose_connection_breaks_is_stopped_and_gets_no_verdict(project, base, monkeypatch):
    attached = Client.attached

    def broken(*arguments):
        def until_begun(stream):
            with closing(stream):
                yield from takewhile(lambda chunk: b"begun" not in chunk, stream)

        return until_begun(attached(*arguments))

    monkeypatch.setattr(Client, "attached", broken)
    project.recipe(base, checks=[{"name": "slow", "run": "echo begun; sleep 600"}])
    project.run("verify", "app", "--image", base).expect(6, "connection to the Docker engine broke")
