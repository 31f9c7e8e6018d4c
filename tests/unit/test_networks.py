"""The network that a recipe's fabric check demands, judged on logs."""

import pytest

from imagebuild.checks import definitions
from imagebuild.host.job import Exit
from imagebuild.recipe.loading.project import Project
from tests.support.logs import info, log

OFI_NAMES = ["Libfabric", "AWS Libfabric", "OFI"]
NAMES = ["RCCL-ANP", "ROCM-IB", "IB-CAST", "IB", *OFI_NAMES, "Socket", "UCX"]


def fabric_check(project, *names, network="", ofi_version=None, **keys):
    components = {name: {"from_base": f"/opt/{name}"} for name in ("rccl", "openmpi", *names)}
    if ofi_version:
        components["aws-ofi-nccl"]["version"] = ofi_version
    options = {"fabric": True, "network": network}
    components["rccl-tests"] = {"from_base": "/opt/tests", "options": options}
    project.recipe(components=components, gpu_targets=["gfx942"], **keys)
    [stack] = Project(project.folder / "recipes").load("app").stacks
    [check] = (each for each in definitions.of_stack(stack) if each.judge and each.tier == "fabric")
    return check


def run_over(name, provider=None):
    """The log of two hosts, whose names are also letters of the networks' names."""
    said = [f"NET/OFI Selected provider is {provider}, fabric is x"] if provider else []
    said.append(f"Using network {name}")
    hosts = ("a", "c")
    return log(ranks=2, hosts=hosts) + "".join(info(line, host) for host in hosts for line in said)


def outcome(check, text):
    return definitions.judge(check, Exit(0), lambda: text.splitlines(keepends=True))


@pytest.mark.parametrize(
    ("components", "accepted"),
    [
        ([], ["ROCM-IB", "IB-CAST"]),
        (["ainic", "rdma-core"], ["ROCM-IB", "IB-CAST"]),
        (["ainic", "anp", "rdma-core"], ["RCCL-ANP"]),
        (["rdma-core"], ["IB"]),
        (["bnxt"], ["IB"]),
        (["aws-ofi-nccl", "rdma-core"], OFI_NAMES),
    ],
)
def test_only_the_recipes_own_network_passes(project, components, accepted):
    check = fabric_check(project, *components)
    assert [name for name in NAMES if outcome(check, run_over(name)).passed] == accepted


@pytest.mark.parametrize("network", ["", "Libfabric"])
def test_the_right_plugin_fails_if_libfabric_fell_back_to_tcp(project, network):
    check = fabric_check(project, "aws-ofi-nccl", network=network)
    assert outcome(check, run_over("Libfabric", "cxi")).passed
    assert "its provider tcp" in outcome(check, run_over("Libfabric", "tcp;ofi_rxm")).detail


@pytest.mark.parametrize(
    ("version", "accepted"), [("1.4.0", ["AWS Libfabric"]), ("1.18.0", OFI_NAMES)]
)
def test_the_names_of_aws_ofi_nccl_go_by_its_version(project, version, accepted):
    check = fabric_check(project, "aws-ofi-nccl", ofi_version=version)
    assert [name for name in NAMES if outcome(check, run_over(name)).passed] == accepted


def test_the_option_overrides_the_catalogue(project):
    check = fabric_check(project, "rdma-core", network="UCX | AWS Libfabric")
    passing = [name for name in NAMES if outcome(check, run_over(name, "tcp")).passed]
    assert passing == ["AWS Libfabric", "UCX"]


def test_rccls_code_for_ainic_is_switched_off_for_plain_verbs_unless_the_recipe_decides(project):
    def switch(*components, **keys):
        return fabric_check(project, *components, **keys).job.env.get("RCCL_AINIC_ROCE")

    assert switch("bnxt") == switch("rdma-core", network="IB") == "0"
    assert switch("rdma-core", "ainic") is None
    assert switch("rdma-core", network="ROCM-IB") is None
    assert switch("rdma-core", env={"RCCL_AINIC_ROCE": "1"}) is None


def test_a_pass_on_one_network_does_not_count_for_another(project):
    stacks = [[], ["ainic"], ["ainic", "anp"], ["rdma-core"], ["aws-ofi-nccl"]]
    plain, ainic, anp, verbs, ofi = (fabric_check(project, *each).hash for each in stacks)
    assert plain == ainic == anp
    assert len({plain, verbs, ofi}) == 3


def test_judge_takes_a_name_with_a_space_and_sees_through_it_to_tcp(project):
    project.write("efa", run_over("AWS Libfabric", "efa"))
    project.write("tcp", run_over("AWS Libfabric", "tcp"))
    demand = ("--net", "AWS Libfabric")
    assert project.run("judge", "efa", *demand, "--json").expect(0).json["net"] == "AWS Libfabric"
    project.run("judge", "efa", "--net", "Libfabric").expect(5)
    project.run("judge", "tcp", *demand).expect(5, "its provider tcp")
    assert "its provider tcp" in project.run("judge", "tcp").expect(0).out


def test_a_name_is_read_from_a_line_that_another_rank_wrote_over(project):
    project.write("log", log(ranks=1) + info("Using network AWS Libfabric").strip() + info("x"))
    assert project.run("judge", "log", "--json").json["net"] == "AWS Libfabric"
