"""A made-up host: its kfd topology, its device nodes and its NICs."""

from pathlib import Path

_VERSIONS = {"gfx90a": 90010, "gfx942": 90402, "gfx950": 90500, "gfx1100": 110000}


def make(project, gpus=(), firmware=None):
    root = Path(project.env["IMAGEBUILD_HOST_ROOT"])
    (root / "dev/dri").mkdir(parents=True)
    (root / "dev/kfd").symlink_to("/dev/null")
    for node, target in enumerate([None, *gpus]):
        folder = root / f"sys/class/kfd/kfd/topology/nodes/{node}"
        folder.mkdir(parents=True)
        version, minor = (_VERSIONS[target], 127 + node) if target else (0, 0)
        (folder / "properties").write_text(
            f"gfx_target_version {version}\ndrm_render_minor {minor}\n"
        )
        if target:
            (root / f"dev/dri/renderD{minor}").symlink_to("/dev/zero")
    if firmware:
        (root / "sys/class/infiniband/ionic_0").mkdir(parents=True)
        (root / "sys/class/infiniband/ionic_0/fw_ver").write_text(f"{firmware}\n")
    return root


def add_nic(project, name, pci_driver, *, firmware="1.0", abi=None):
    """A verbs device as the kernel lists it. Without `abi`, ib_uverbs is not loaded."""
    sys = Path(project.env["IMAGEBUILD_HOST_ROOT"]) / "sys"
    device = sys / "class/infiniband" / name
    (device / "device").mkdir(parents=True)
    (device / "device/driver").symlink_to(f"../../../../bus/pci/drivers/{pci_driver}")
    (device / "fw_ver").write_text(f"{firmware}\n")
    if abi is not None:
        verbs = sys / f"class/infiniband_verbs/uverbs{len(list(device.parent.iterdir()))}"
        verbs.mkdir(parents=True)
        (verbs / "ibdev").write_text(f"{name}\n")
        (verbs / "abi_version").write_text(f"{abi}\n")


def add_file(project, path, line):
    file = Path(project.env["IMAGEBUILD_HOST_ROOT"]) / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{line}\n")
