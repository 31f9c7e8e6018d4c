import pytest

from imagebuild.host import launcher
from imagebuild.host.job import Exit, SiteFault

WAITING, RUNNING = (f'echo {state} >>"$IMAGEBUILD_JOB_STATE"' for state in ("waiting", "running"))


@pytest.mark.parametrize(
    ("script", "timeout", "status"),
    [
        ("exit 1", 60, 1),
        ("sleep 600", 0.1, None),
        ("exec >&- 2>&-; sleep 600", 0.1, None),
        (f"{WAITING}; {RUNNING}; exit 3", 60, 3),
        (f"{WAITING}; {RUNNING}; sleep 600", 0.1, None),
    ],
)
def test_a_job_that_ran_has_a_status_or_meets_its_deadline(project, script, timeout, status):
    assert launcher.run(project.write("launch.sh", script), timeout, print) == Exit(status)


@pytest.mark.parametrize("rest", ["exit 1", "exit 0", f"{RUNNING}; {WAITING}; exit 1"])
def test_a_launcher_that_ends_while_waiting_gives_no_result(project, rest):
    script = project.write("launch.sh", f"{WAITING}; echo no such partition; {rest}")
    with pytest.raises(SiteFault) as raised:
        launcher.run(script, 60, print)
    assert (raised.value.exit_code, raised.value.problems[0].details) == (6, ["no such partition"])


def test_waiting_has_a_limit_of_its_own(project, monkeypatch):
    monkeypatch.setenv("IMAGEBUILD_QUEUE_TIMEOUT", "0.1")
    with pytest.raises(SiteFault, match=r"did not start within 0\.1 s"):
        launcher.run(project.write("launch.sh", f"{WAITING}; sleep 600"), 600, print)
