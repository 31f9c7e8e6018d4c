"""What lint and render make of bnxt, aws-ofi-nccl, rocshmem, nixl and mori."""

import re

import pytest

from tests.support.project import ROOT

LIBFABRIC = {"libfabric": "2.1.0"}
EFA = {"version": "2.1.0", "options": {"providers": ["efa"]}}
PLUGIN = {"aws-ofi-nccl": "1.18.0"}
UCX = {"ucx": "1.19.1"}


def lint(project, components, targets="gfx942", rocm="7.2"):
    project.recipe(components=components, gpu_targets=targets)
    return project.run("lint", "app", f"--set=base.rocm={rocm}", DOCKER_HOST="unix:///nonexistent")


def build_script(project, name, components):
    project.recipe(components=components, gpu_targets=["gfx942"])
    project.run("render", "app").expect(0)
    return project.read(f"dockerfiles/app/components/{name}/build.sh")


def test_a_version_alone_is_enough(project):
    versions = {"bnxt": "235.2.86.0", "rocshmem": "7.2.0", "nixl": "1.4.1", "mori": "1.2.3.post1"}
    assert lint(project, versions | PLUGIN | LIBFABRIC | UCX).expect(0).err == ""


@pytest.mark.parametrize(
    ("components", "said"),
    [
        (PLUGIN, "aws-ofi-nccl needs libfabric"),
        ({"nixl": "1.4.1"}, "nixl needs ucx"),
        ({"rocshmem": {"version": "7.2.0", "options": {"backends": ["ro"]}}}, "needs openmpi"),
        ({"rocshmem": {"version": "7.2.0", "options": {"nics": ["efa"]}}}, "cannot be 'efa'"),
        ({"nixl": {"version": "1.4.1", "options": {"plugins": ["GDS"]}}} | UCX, "cannot be 'GDS'"),
        ({"bnxt": {}}, "[bnxt-without-version]"),
        ({"bnxt": "235.2.86.0", "rdma-core": "63.0"}, "[bnxt-package-with-new-rdma-core]"),
        ({"aws-ofi-nccl": "1.17.3"} | LIBFABRIC, "[aws-ofi-nccl-without-rocm]"),
        (PLUGIN | {"libfabric": EFA | {"version": "1.21.0"}}, "[aws-platform-needs-libfabric"),
        (PLUGIN | LIBFABRIC | {"anp": {"from_base": "/opt/anp"}}, "[two-network-plugins]"),
        ({"rocshmem": "3.2.0"}, "[rocshmem-too-old]"),
        ({"nixl": "1.2.0"} | UCX, "[nixl-without-rocm]"),
        ({"mori": "1.0.0"}, "[mori-too-old]"),
    ],
)
def test_lint_refuses_what_cannot_work(project, components, said):
    lint(project, components).expect(2, said)


@pytest.mark.parametrize(
    ("components", "targets", "rocm", "rule"),
    [
        ({"mori": "1.2.2"}, "gfx942 gfx90a", "7.2", "mori-unknown-target"),
        ({"mori": "1.2.1"}, "gfx1250", "7.2", "mori-too-old-for-gfx1250"),
        ({"mori": "1.2.2"}, "gfx942", "6.3", "mori-needs-rocm-6.4"),
        ({"rocshmem": "7.2.0"}, "gfx942 gfx908", "7.2", "rocshmem-unknown-target"),
        ({"rocshmem": "7.2.0"}, "gfx942", "6.3", "rocshmem-needs-rocm-6.4"),
    ],
)
def test_lint_refuses_a_target_or_rocm_that_a_component_does_not_know(
    project, components, targets, rocm, rule
):
    lint(project, components, targets, rocm).expect(2, f"[{rule}]")


def test_lint_warns_of_pairs_that_lose_a_feature(project):
    without_rocm = {"options": {"rocm": False}}
    components = {
        "ainic": "1.117.5-a-38",
        "bnxt": "232.0.164.5",
        "libfabric": {"version": "2.1.0"} | without_rocm,
        "ucx": {"version": "1.18.0"} | without_rocm,
        "openmpi": "4.1.6",
        "rocshmem": {"version": "7.2.0", "options": {"backends": ["ro"]}},
        "nixl": "1.4.1",
        "mori": "1.2.2",
    }
    lint(project, components | PLUGIN).expect(
        0,
        "[aws-ofi-nccl-without-gpu-memory]",
        "[rocshmem-ro-needs-openmpi-5]",
        "[nixl-without-gpu-memory]",
        "[nixl-untried-ucx]",
        "[mori-with-old-ainic]",
        "[mori-with-old-bnxt]",
    )


@pytest.mark.parametrize(
    ("name", "components", "flag"),
    [
        ("aws-ofi-nccl", PLUGIN | LIBFABRIC, "--disable-platform-aws"),
        ("aws-ofi-nccl", PLUGIN | {"libfabric": EFA}, "--enable-platform-aws"),
        ("ucx", UCX | {"nixl": "1.4.1"}, "--enable-mt"),
        (
            "bnxt",
            {"bnxt": {"version": "1", "options": {"route": "archive"}}, "rdma-core": "63.0"},
            "-I$RDMA_CORE_PREFIX/include",
        ),
    ],
)
def test_flags_follow_the_other_components(project, name, components, flag):
    assert flag in build_script(project, name, components)


@pytest.mark.parametrize(
    ("version", "source"),
    [("7.2.0", ["ROCm/rocSHMEM", "rocm-7.2.0"]), ("7.14.0", ["ROCm/rocm-systems", "therock-7.14"])],
)
def test_rocshmem_comes_from_the_repository_of_its_release(project, version, source):
    build_script(project, "rocshmem", {"rocshmem": version})
    dockerfile = project.read("dockerfiles/app/Dockerfile")
    assert [word for word in source if word not in dockerfile] == []


def test_init_copies_a_fabrics_recipe_with_its_lock(project):
    project.run("init", "slingshot").expect(0)
    for name in ("recipes/slingshot.lock", "dockerfiles/slingshot/Dockerfile"):
        assert project.read(name) == (ROOT / name).read_text()


def test_the_manuals_recipe_for_efa_builds_the_plugin_for_ec2(project):
    manual = (ROOT / "docs/catalogue.md").read_text()
    project.write(
        "recipes/efa.yaml", re.search(r"```yaml\n(extends: sling.*?)```", manual, re.S)[1]
    )
    assert "warning" not in project.run("render", "efa").expect(0).err
    assert "--enable-efa" in project.read("dockerfiles/efa/components/libfabric/build.sh")
    assert "--enable-platform-aws" in project.read(
        "dockerfiles/efa/components/aws-ofi-nccl/build.sh"
    )
