"""The launchers for pyxis and Kubernetes, on stand-ins for srun and kubectl.

tests/real/test_launchers.py runs launchers on Slurm, Apptainer, an API server and two MPIs.
"""

import os
import socket
import subprocess

import pytest
import yaml

from imagebuild.checks import launch, launchers
from imagebuild.host import launcher
from imagebuild.host.job import Exit, Job, SiteFault

IMAGE = "registry.example.org:5000/ml/app@sha256:abc"
WHERE = 'echo "$NODE_RANK of $NODE_COUNT on $NODE_HOSTS with $NCCL_X"'
SRUN = r"""
    #!/bin/bash
    # Starts two tasks on this machine, and gives the first line of its input to both.
    printf '%s\n' "$@" >srun.arguments
    [[ ! -v NO_IMAGE ]] || { echo "pyxis: failed to import docker image" && exit 1; }
    while [[ $1 != bash ]]; do shift; done
    mkfifo input0 input1
    for rank in 0 1; do
        SLURM_PROCID=$rank SLURM_NTASKS=2 "$@" 0<>input$rank &
        tasks+=($!)
    done
    head -n 1 | tee input0 >input1
    wait "${tasks[0]}" && wait "${tasks[1]}"
"""
KUBECTL = r"""
    #!/bin/bash
    # Keeps what is created, and reports the pods in $PODS and the log in $LOG.
    echo "$*" >>kubectl.calls
    case "$1 $2" in
        "create configmap") cp -r "$5" programs && echo "$3" >name ;;
        "create --filename") cp "$3" job.yaml ;;
        "get pods") echo "$(<name)-$PODS" ;;
        logs*) echo "$LOG" ;;
    esac
"""


@pytest.fixture
def run(project, monkeypatch):
    for name, text in (("srun", SRUN), ("kubectl", KUBECTL)):
        project.write(f"bin/{name}", text).chmod(0o755)
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")

    def run(name, script=WHERE, **env):
        for variable, value in {"NCCL_X": "it's $x", **env}.items():
            monkeypatch.setenv(variable, value)
        text = launch.script(launchers.find(name), Job(script.encode()), IMAGE)
        said = []
        ended = launcher.run(project.write("launch.sh", text), 60, said.append)
        return ended, sorted("".join(said).splitlines())

    return run


def test_pyxis_names_the_image_as_enroot_wants_and_tells_each_rank_its_peers(run, project):
    host = socket.gethostname()
    assert run("pyxis") == (Exit(0), [f"{n} of 2 on {host} {host} with it's $x" for n in (0, 1)])
    assert "registry.example.org:5000#ml/app:sha256:abc" in project.read("srun.arguments").split()


def test_under_pyxis_only_a_check_that_ran_has_a_result(run):
    assert run("pyxis", "exit $((NODE_RANK * 3))")[0] == Exit(3)
    with pytest.raises(SiteFault):
        run("pyxis", NO_IMAGE="1")


def test_an_mpijob_has_a_worker_for_each_node_and_carries_the_check(run, project):
    log = "imagebuild: ready\nimagebuild: mpirun exited with status 0"
    limits = "amd.com/gpu=4,rdma/hca=1"
    ended, _ = run("mpijob", PODS="launcher-a Succeeded", LOG=log, IMAGEBUILD_MPIJOB_LIMITS=limits)
    assert ended == Exit(0)
    workers = yaml.safe_load(project.read("job.yaml"))["spec"]["mpiReplicaSpecs"]["Worker"]
    [container] = workers["template"]["spec"]["containers"]
    assert (workers["replicas"], container["image"]) == (2, IMAGE)
    assert container["resources"] == {"limits": {"amd.com/gpu": "4", "rdma/hca": "1"}}
    env = {"NODE_RANK": "1", "NODE_COUNT": "2", "NODE_HOSTS": "a b"}
    said = subprocess.check_output(["bash", "programs/check"], env=env, text=True)
    assert said == "1 of 2 on a b with it's $x\n"


def test_an_mpijob_fails_if_a_rank_does(run):
    log = "imagebuild: ready\nimagebuild: the check exited with status 2"
    assert run("mpijob", PODS="launcher-a Failed", LOG=log)[0] == Exit(1)


@pytest.mark.parametrize(
    ("pods", "log"),
    [
        ("worker-0 Pending ImagePullBackOff", ""),
        ("worker-1 Failed", "error: add openssh-server"),
        ("launcher-a Failed", "imagebuild: ready\nimagebuild: mpirun exited with status 255"),
        ("launcher-a Running", "imagebuild: ready\nthe connection is lost here"),
    ],
)
def test_any_other_end_of_an_mpijob_gives_no_result_and_removes_it(run, project, pods, log):
    with pytest.raises(SiteFault):
        run("mpijob", PODS=pods, LOG=log)
    last_call = project.read("kubectl.calls").splitlines()[-1]
    assert last_call.startswith("delete")
    assert last_call.count(project.read("name").strip()) == 2
