import pytest

from imagebuild.checks import gpus
from imagebuild.engine.container_settings import ContainerSettings
from imagebuild.host import sysfs
from imagebuild.host.job import Job
from tests.support import hosts


def options(root, targets, *, cdi, privileged=False):
    access = gpus.access(sysfs.find(root), targets, privileged=privileged)
    return ContainerSettings.of(Job(b"", access=access), None, engine_has_cdi=cdi).as_options()


def test_gpus_are_named_and_ordered_as_the_driver_does(project):
    targets = ["gfx90a", *["gfx942"] * 9, "gfx1100"]
    found = sysfs.find(hosts.make(project, targets))
    assert [gpu.target for gpu in found.gpus] == targets
    assert found.gpus[-1].device.path == "/dev/dri/renderD138"


def test_a_gpu_that_cannot_be_opened_is_not_counted(project):
    root = hosts.make(project, ["gfx950", "gfx950"])
    (root / "dev/dri/renderD128").unlink()
    assert len(sysfs.find(root).gpus) == 1
    (root / "dev/kfd").unlink()
    assert "/dev/kfd cannot be found" in gpus.why_none(sysfs.find(root), ["gfx950"])


@pytest.mark.parametrize(
    ("present", "engine_has_cdi", "by_cdi"),
    [(["gfx950"], True, True), (["gfx950"], False, False), (["gfx950", "gfx1100"], True, False)],
)
def test_cdi_is_used_where_the_host_has_it_and_every_gpu_is_wanted(
    project, present, engine_has_cdi, by_cdi
):
    root = hosts.make(project, present)
    (root / "etc/cdi").mkdir(parents=True)
    (root / "etc/cdi/amd.json").write_text('{"cdiVersion": "0.6.0", "kind": "amd.com/gpu"}')
    devices = [
        word
        for word in options(root, ["gfx950"], cdi=engine_has_cdi)
        if word.startswith("--device")
    ]
    by_node = ["--device=/dev/null:/dev/kfd", "--device=/dev/zero:/dev/dri/renderD128"]
    assert devices == (["--device=amd.com/gpu=all"] if by_cdi else by_node)


@pytest.mark.parametrize("asked", [True, False])
def test_a_container_is_privileged_only_when_asked(project, asked):
    assert (
        "--privileged" in options(hosts.make(project, ["gfx950"]), [], cdi=False, privileged=asked)
    ) == asked
