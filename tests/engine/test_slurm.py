"""The shipped launcher on a real Slurm: what is the image's fault, and what is the site's."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from imagebuild.checks import launch, launchers
from imagebuild.host import launcher
from imagebuild.host.job import Exit, Job, SiteFault
from tests.support import docker
from tests.support.servers import free_port


def test_only_a_check_that_ran_has_a_result(project, base, slurm, monkeypatch):
    monkeypatch.setenv("PATH", slurm)
    srun = Path(slurm.partition(":")[0], "srun")
    in_cluster = srun.read_text().split()[1:-2]
    said = []

    def run(script, image=base, nodes="2", timeout=120):
        job = Job(script.encode(), {"OPTION_NODES": nodes}, timeout=timeout)
        path = project.write("launch.sh", launch.script(launchers.find("slurm"), job, image))
        return launcher.run(path, timeout, said.append)

    def slurm_command(*words):
        return subprocess.run([*in_cluster[1:], *words], capture_output=True, text=True).stdout

    # The nodes wait for each other on srun's input.
    srun.write_text(srun.read_text().replace("docker exec", "docker exec --interactive"))
    assert run('echo "$NODE_RANK of $NODE_COUNT on $NODE_HOSTS"') == Exit(0)
    host = socket.gethostname()
    expected = [f"{rank}: {rank} of 2 on {host} {host}" for rank in (0, 1)]
    assert sorted("".join(said).splitlines())[:2] == expected
    assert run("exit 125").status
    with pytest.raises(SiteFault, match="could not run"):
        run("true", image=f"127.0.0.1:{free_port()}/missing:1")
    with pytest.raises(SiteFault, match="could not run"):
        run("true", nodes="0")

    # Slurm kills the tasks outright, as it does at a deadline. No container may stay on the nodes.
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(run, "echo asleep; sleep 600")
        docker.wait_for(lambda: "".join(said).count(": asleep") == 2)
        job = slurm_command("squeue", "--noheader", "--states=running", "--format=%A").strip()
        record = slurm_command("scontrol", "show", "job", job)
        slurm_command("scancel", "--signal=KILL", f"{job}.0")
        with pytest.raises(SiteFault):
            killed.result()
    assert "TimeLimit=00:32:00 TimeMin=N/A" in record  # Backfill cannot shorten the pull.
    docker.wait_for(lambda: not docker.client().api.containers(filters={"ancestor": base}))

    # The job is queued behind another: the limit on waiting ends it, and not its own deadline.
    slurm_command("sbatch", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=sleep 600")
    docker.wait_for(lambda: "RUNNING" in slurm_command("squeue", "--format=%T"))
    monkeypatch.setenv("IMAGEBUILD_QUEUE_TIMEOUT", "3")
    with pytest.raises(SiteFault, match="did not start within 3 s"):
        run("true", timeout=2)
