"""An MPI program on two nodes, through the launchers. They need no GPU.

Beside Apptainer, these need kube-apiserver, kubectl and etcd, which conda-forge has.
"""

import json
from pathlib import Path

import pytest

from demo import debian
from imagebuild.checks import launch, launchers
from imagebuild.host import launcher
from imagebuild.host.job import Exit, Job, SiteFault
from tests.support import docker, kubernetes, programs

pytestmark = pytest.mark.xdist_group("real")

PROGRAM = (
    "int main(int n, char **v) { int sum, one = 1; MPI_Init(&n, &v); "
    "MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); "
    'printf("sum %d", sum); return MPI_Finalize(); }'
)
WITH_MPI = f"""
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \\
    gcc libc6-dev openmpi-bin libopenmpi-dev mpich libmpich-dev openssh-server openssh-client \\
 && echo '{PROGRAM}' >/sum.c && for mpi in openmpi mpich; do mkdir /opt/$mpi \\
 && mpicc.$mpi -include mpi.h -include stdio.h /sum.c -o /opt/$mpi/sum-ranks \\
 && printf '#!/bin/sh\\nexec mpirun.%s "$@"' $mpi >/opt/$mpi/mpirun \\
 && chmod +x /opt/$mpi/mpirun; done \\
 && apt-get purge -y --auto-remove gcc libc6-dev libopenmpi-dev libmpich-dev && apt-get clean
"""
CHECK = """read -ra hosts <<<"$NODE_HOSTS"; getent hosts "${hosts[@]}" >/dev/null
sum=$(sum-ranks | tail -n 1) # UCX may first complain that the nodes share no memory.
echo "$NODE_RANK of $NODE_COUNT: $sum, $OF_IMAGE, $NCCL_X, $(<"$FILES/note")"
"""
SAID = [f"{rank} of 2: sum 2, a b, it's $(x), $(HOME)" for rank in (0, 1)]


@pytest.fixture(scope="module")
def images(engine):
    with docker.Bases() as bases:
        both = bases.new(WITH_MPI, debian.IMAGE)
        variables = {"OF_IMAGE": "a b", "NCCL_X": "the image's"}
        yield {
            mpi: bases.new("WORKDIR /opt", both, PATH=f"/opt/{mpi}", **variables)
            for mpi in ("openmpi", "mpich")
        }


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.setenv("NCCL_X", "it's $(x)")

    def run(name, image, script=CHECK):
        job = Job(script.encode(), files={"note": b"$(HOME)"})
        path = project.write("launch.sh", launch.script(launchers.find(name), job, image))
        said = []
        try:
            return launcher.run(path, 300, said.append), "".join(said)
        finally:
            print("".join(said))

    return run


class TestApptainer:
    @pytest.fixture
    def slurm_options(self):
        """Apptainer makes namespaces and mounts, which a plain container may not."""
        prefix = str(Path(programs.required("apptainer")).parents[1])
        return {
            "mounts": [{"Type": "bind", "Source": prefix, "Target": prefix, "ReadOnly": True}],
            "security_opt": ["seccomp=unconfined"],
            "cap_add": ["SYS_ADMIN"],
            "devices": ["/dev/fuse"],
        }

    def test_it_runs_a_check_under_slurm(self, run, images, slurm, bases, repository, monkeypatch):
        srun = Path(slurm.partition(":")[0], "srun")
        path = f"{Path(programs.required('apptainer')).parent}:/usr/bin"
        options = f"-e NCCL_X -e SLURM_MPI_TYPE -e PATH={path}"
        options += " -e APPTAINER_USERNS=1 -e APPTAINER_NO_HTTPS=1"
        options += " -e APPTAINER_NO_MOUNT=/etc/localtime"  # These nodes have none.
        # Both nodes are one machine. With its default transports, Open MPI hangs between them.
        options += " -e OMPI_MCA_pml=ob1 -e OMPI_MCA_btl=self,tcp -e OMPI_MCA_btl_tcp_if_include=lo"
        srun.write_text(srun.read_text().replace("docker exec", f"docker exec {options}"))
        monkeypatch.setenv("PATH", slurm)
        with pytest.raises(SiteFault):
            run("apptainer", f"{repository}:missing")
        for mpi, interface in (("openmpi", "pmix"), ("mpich", "pmi2")):
            image = f"{repository}@{bases.publish(images[mpi], f'{repository}:{mpi}')}"
            monkeypatch.setenv("SLURM_MPI_TYPE", interface)
            ended, said = run("apptainer", image)
            assert (ended, [line in said for line in SAID]) == (Exit(0), [True, True])
        assert run("apptainer", image, "exit 3")[0] == Exit(3)


@pytest.fixture(scope="module")
def cluster(engine, tmp_path_factory):
    with kubernetes.started(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


class TestMpiJob:
    @pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
    def test_it_runs_a_check_and_removes_the_job(self, run, images, cluster, mpi, monkeypatch):
        monkeypatch.setenv("PATH", cluster.path)
        with cluster.operating():
            ended, said = run("mpijob", images[mpi])
        assert (ended, [line in said for line in SAID]) == (Exit(0), [True, True])
        with cluster.operating():
            assert run("mpijob", images[mpi], "exit $((NODE_RANK * 3))")[0] == Exit(1)
        assert not cluster.items("mpijobs") + cluster.items("configmaps")

    def test_the_sites_patch_reaches_the_pods(self, run, images, cluster, project, monkeypatch):
        selector = "/spec/mpiReplicaSpecs/Worker/template/spec/nodeSelector"
        patch = [{"op": "add", "path": selector, "value": {"pool": "mi355x"}}]
        monkeypatch.setenv("IMAGEBUILD_MPIJOB_PATCH", str(project.write("p", json.dumps(patch))))
        monkeypatch.setenv("PATH", cluster.path)
        with cluster.operating():
            assert run("mpijob", images["mpich"], "true")[0] == Exit(0)
        selectors = [pod["spec"].get("nodeSelector") for pod in cluster.items("pods")]
        assert selectors.count({"pool": "mi355x"}) == 2
