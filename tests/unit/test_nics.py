"""The comparison of a host's NICs with a recipe, on a made-up sysfs."""

import json
from pathlib import Path

import pytest

from imagebuild.checks import nics
from imagebuild.host import sysfs
from imagebuild.pin_types import Pins
from imagebuild.recipe.loading.project import Project
from imagebuild.steps import manifest
from tests.support import hosts
from tests.support.project import component

AINIC = {"ainic": {"version": "1.117.5-a-77"}}
BNXT = {"bnxt": "235.2.86.0"}
RDMA_CORE = {"rdma-core": "56.1"}


def libfabric(*providers):
    return {"libfabric": {"version": "2.1.0", "options": {"providers": list(providers)}}}


def compared(project, components):
    """What the recipe gives, which its image's manifest must give too."""
    project.recipe(components=components)
    [stack] = Project(project.folder / "recipes").load("app").stacks
    host = sysfs.find(Path(project.env["IMAGEBUILD_HOST_ROOT"]))
    found = nics.compare(host, nics.of_stack(stack))
    described = json.loads(manifest.render(stack, Pins(None, {}), {}))
    assert set(nics.compare(host, nics.of_manifest(described))) == set(found)
    return found


@pytest.mark.parametrize(
    ("firmware", "matches"), [(["1.117.5-a-77"], True), (["1.117.5-a-77", "1.117.5-a-56"], False)]
)
def test_ainic_must_have_the_version_of_every_nics_firmware(project, firmware, matches):
    for number, version in enumerate(firmware):
        hosts.add_nic(project, f"rocep{number}s0", "ionic", firmware=version)
    [found] = compared(project, AINIC)
    assert found.matches is matches


@pytest.mark.parametrize(
    ("module", "matches", "said"),
    [
        ("235.2.86.0", True, "as the image does"),
        ("235.2.88.0", None, "of one series"),
        ("235.20.86.0", False, "has version 235.20.86.0, and the image has 235.2.86.0"),
        ("231.0.162.0", False, "231.0.162.0"),
        (None, None, "states no version"),
    ],
)
def test_broadcoms_library_goes_with_the_module_and_not_the_firmware(
    project, module, matches, said
):
    firmware = "235.2.40.0" if matches else "235.2.86.0"
    hosts.add_nic(project, "rdma0", "bnxt_en", firmware=firmware, abi=8)
    hosts.add_file(project, "sys/module/bnxt_en/version", "1.10.3-235.2.86.0")
    if module:
        hosts.add_file(project, "sys/module/bnxt_re/version", module)
    [found] = compared(project, BNXT | RDMA_CORE)
    assert found.matches is matches
    assert said in found.text


def test_a_module_without_a_nic_is_no_match(project):
    hosts.add_file(project, "sys/module/bnxt_re/version", "235.2.86.0")
    [found] = compared(project, BNXT)
    assert found.matches is None
    assert "no bnxt_re NIC" in found.text


@pytest.mark.parametrize(
    ("present", "matches"),
    [
        ([("mlx5_core", 1)], [True]),
        ([("mlx5_core", 1), ("mlx5_core", None)], [None]),
        ([("bnxt_en", 1)], [True]),
        ([("efa", 1)], [True]),
        ([("bnxt_en", 8)], [False]),
        ([("mlx5_core", 1), ("bnxt_en", 8)], [True, None]),
        ([("ionic", 1)], [None]),
        ([], [None]),
    ],
)
def test_rdma_core_is_compared_by_kernel_abi_with_the_nics_that_are_there(
    project, present, matches
):
    for number, (driver, abi) in enumerate(present):
        hosts.add_nic(project, f"rdma{number}", driver, abi=abi)
    assert [each.matches for each in compared(project, RDMA_CORE)] == matches


def test_a_vendors_library_of_unknown_version_is_not_taken_for_rdma_cores(project):
    hosts.add_nic(project, "rdma0", "bnxt_en", abi=8)
    assert compared(project, RDMA_CORE | {"bnxt": {"from_base": "/usr"}}) == []


def test_libfabric_is_compared_for_each_of_its_providers(project):
    hosts.add_nic(project, "rdmap16s27", "efa", abi=1)
    assert compared(project, libfabric("verbs")) == []
    assert [each.matches for each in compared(project, libfabric("efa"))] == [True]
    assert "no cxi NIC" in compared(project, libfabric("cxi"))[0].text


def test_slingshot_is_found_but_never_called_a_match(project):
    hosts.add_file(project, "sys/class/cxi/cxi0/uevent", "")
    [found] = compared(project, libfabric("cxi"))
    assert found.matches is None
    assert "this host has cxi NICs" in found.text


def test_a_misspelt_comparison_is_refused(project):
    project.recipe(components={"mine": component(nics={"mlx5": {"compare": "abi", "abbi": 2}})})
    project.run("lint", "app").expect(2, "unknown key 'abbi'", "abi")
