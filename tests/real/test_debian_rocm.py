"""The real stack, which `make demo-full` must have built. Nothing is compiled here."""

import uuid

import pytest

from demo.debian import ROCM_IMAGE
from tests.support import docker, hosts
from tests.support.project import ROOT

EXCHANGE = (ROOT / "imagebuild/catalog/openmpi/exchange.sh").read_text()
pytestmark = pytest.mark.xdist_group("real")


@pytest.fixture
def image(engine, project):
    plan = project.run("plan", "debian-rocm", "--json").expect(0)
    assert plan.recipe["image"], "run `make demo-full` first"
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


def test_the_pinned_rccl_loads_with_the_bases_lib_first(image):
    """The base has Debian's own librccl, built for other targets as well."""
    script = "LD_LIBRARY_PATH=$(echo /usr/lib/*-linux-gnu):$LD_LIBRARY_PATH rccl-probe --no-gpu"
    said = docker.run(image, f"{script} --expect /opt/rccl/lib/librccl.so.1")
    assert said.endswith("-linux-gnu/librccl.so.1")
    docker.run(ROCM_IMAGE, "grep -q amdhsa--gfx908 /usr/lib/*-linux-gnu/librccl.so.1")
    docker.run(image, "! grep -q amdhsa--gfx908 /usr/lib/*-linux-gnu/librccl.so.1")


def test_a_wheels_own_rccl_is_replaced_or_fails_the_check(project, bases, image):
    """As PyTorch's wheel does, this one opens its own copy by its path."""
    wheel = "/usr/lib/python3/dist-packages/torch"
    base = bases.new(
        f"""RUN install -D /usr/lib/*-linux-gnu/librccl.so.1.0 {wheel}/lib/librccl.so \\
         && echo 'import ctypes; ctypes.CDLL("{wheel}/lib/librccl.so")' >{wheel}/__init__.py""",
        ROCM_IMAGE,
    )
    project.recipe(extends="debian-rocm", builder=ROCM_IMAGE)
    replaced = project.build(f"--set=base.image={base}").expect(0)
    assert replaced.built == set()
    assert "PyTorch loads /opt/rccl/lib/librccl.so.1" in replaced.check("copies")["detail"]
    kept = project.build(f"--set=base.image={base}", "--set=rccl.options.replace_copies=false")
    kept.expect(5, f"PyTorch loads {wheel}/lib/librccl.so, and ours is /opt/rccl/lib/")
