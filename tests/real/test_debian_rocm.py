"""The real stack, which `make demo` must have built. Nothing is compiled here."""

import uuid

import pytest

from tests.support import docker, hosts
from tests.support.project import ROOT

EXCHANGE = (ROOT / "imagebuild/catalog/openmpi/exchange.sh").read_text()
pytestmark = pytest.mark.xdist_group("real")


@pytest.fixture
def image(engine, project):
    plan = project.run("plan", "debian-rocm", "--json").expect(0)
    assert plan.recipe["image"], "run `make demo` first"
    return plan.recipe["image"]


def test_pushed_and_pulled_by_digest_it_runs_the_exchange(project, image, repository, engine):
    pushed = project.build(
        "--push", "--allow-skip=gpu", "--repository", repository, recipe="debian-rocm"
    )
    by_digest = f"{repository}@{pushed.expect(0).recipe['digest']}"
    engine.api.remove_image(image)
    engine.images.pull(by_digest).tag(image)
    try:
        env = {"PREFIX": "/opt/openmpi", "UCX_PREFIX": "/opt/ucx"}
        assert (
            docker.run(by_digest, EXCHANGE, environment=env)
            == "2 ranks exchanged and verified 1048576 bytes"
        )
    finally:
        engine.api.remove_image(by_digest)


def test_an_open_mpi_flag_rebuilds_neither_ucx_nor_rccl(project, image):
    flag = f"--set=openmpi.args=[--with-ident-string={uuid.uuid4()}]"  # so that no run has built it
    plan = project.run("plan", "debian-rocm", "--json", flag)
    assert plan.built == {"openmpi"}


def test_the_probe_fails_where_the_devices_are_no_gpus(project, image):
    hosts.make(project, ["gfx90a"])
    result = project.run("verify", "debian-rocm", "--image", image, "--tier=gpu")
    result.expect(5, "looking for GPUs: ", "RCCL 2.13.4 from /opt/rccl/lib/librccl.so.1")


def test_slurm_joins_two_containers_into_one_mpi_job(project, image, slurm):
    settings = (
        "OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any UCX_TLS=tcp,self"
    )
    check = {"name": "exchange", "tier": "fabric", "expect": "verified 1048576 bytes"}
    check["run"] = f"{settings} /opt/openmpi/libexec/imagebuild/exchange"
    project.recipe(extends="debian-rocm", checks=[check])
    result = project.run(
        "verify", "app", "--image", image, "--tier=fabric", "--launcher=slurm", "--json", PATH=slurm
    )
    assert result.expect(0).check("exchange")["result"] == "pass"
