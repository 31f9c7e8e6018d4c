"""Finding AMD GPUs and RDMA NICs in sysfs."""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from imagebuild.host.hardware import Device, Gpu, Hardware, Nic

_UNKNOWN = "an unknown version"
_NIC_NODES = ("dev/infiniband/*", "dev/cxi*")


def root() -> Path:
    """Return the folder with the host's /sys, /dev and /etc. In a container it may not be /."""
    return Path(os.environ.get("IMAGEBUILD_HOST_ROOT") or "/")


def find(root: Path) -> Hardware:
    """Return the GPUs and NICs under `root`, or the reason why no GPU can be used."""
    without_gpus = Hardware(
        nics=tuple(_nics(root)), modules=_module_versions(root), nic_devices=_nic_devices(root)
    )
    listed = list(_topology(root))
    if not listed:
        return without_gpus
    kfd = _device(root, "/dev/kfd")
    devices = ((target, _device(root, f"/dev/dri/renderD{minor}")) for target, minor in listed)
    gpus = tuple(Gpu(target, device) for target, device in devices if device)
    if not (kfd and gpus):
        missing = "their render nodes" if kfd else "/dev/kfd"
        why = f"the kernel lists AMD GPUs, but {missing} cannot be found"
        return replace(without_gpus, why_no_gpu=why)
    return replace(without_gpus, gpus=gpus, kfd=kfd, has_cdi=_has_cdi(root))


def describe(root: Path, *, with_smi: bool) -> str:
    """List the device nodes and NICs for the evidence, with rocm-smi's output if `with_smi`."""
    lines = []
    for pattern in ("dev/kfd", "dev/dri/*", *_NIC_NODES):
        for path in sorted(root.glob(pattern)):
            with suppress(OSError):
                status = path.stat()
                lines.append(
                    f"{stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid} {path}"
                )
    lines = lines or ["There are no GPU or RDMA device nodes."]
    lines += [f"{nic.name}: driver {nic.driver}, firmware {nic.firmware}" for nic in _nics(root)]
    if not (program := shutil.which("rocm-smi")):
        lines.append("rocm-smi is not installed on this host.")
    elif with_smi:
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run([program], capture_output=True, timeout=20)
            lines += ["$ rocm-smi", (done.stdout + done.stderr).decode(errors="replace")]
    return "\n".join(lines) + "\n"


def _topology(root: Path) -> Iterator[tuple[str, int]]:
    """Yield each GPU's target, such as gfx950, and the number of its render node."""
    nodes = root.glob("sys/class/kfd/kfd/topology/nodes/[0-9]*")
    for node in sorted(nodes, key=lambda path: (len(path.name), path.name)):
        # A GPU that a cgroup hides has no readable properties, so it is skipped like a CPU.
        values = dict(re.findall(r"(?m)^(\w+) (\d+)$", _read_or_empty(node / "properties")))
        if version := int(values.get("gfx_target_version", 0)):
            target = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
            yield target, int(values.get("drm_render_minor", 0))


def _device(root: Path, path: str) -> Device | None:
    found = root / path.lstrip("/")
    if not found.exists():
        return None
    return Device(path, str(found.resolve()) if found.is_symlink() else path, found.stat().st_gid)


def _nic_devices(root: Path) -> tuple[Device, ...]:
    nodes = sorted(path for each in _NIC_NODES for path in root.glob(each) if path.is_char_device())
    return tuple(filter(None, (_device(root, f"/{path.relative_to(root)}") for path in nodes)))


def _has_cdi(root: Path) -> bool:
    specs = (spec for folder in ("etc/cdi", "var/run/cdi") for spec in (root / folder).glob("*"))
    return any(
        re.search(r"""kind["']?\s*:\s*["']?amd\.com/gpu""", _read_or_empty(spec)) for spec in specs
    )


def _nics(root: Path) -> Iterator[Nic]:
    abis = _kernel_abis(root)
    for path in sorted(root.glob("sys/class/infiniband/*")):
        link = path / "device" / "driver"  # udev may have renamed the device itself
        driver = link.resolve().name if link.is_symlink() else path.name.rpartition("_")[0]
        firmware = _read_or_empty(path / "fw_ver").strip() or _UNKNOWN
        yield Nic(path.name, driver, firmware, abis.get(path.name))
    # Slingshot's NICs are no verbs devices, and have a class of their own.
    for path in sorted(root.glob("sys/class/cxi/cxi[0-9]*")):
        yield Nic(path.name, "cxi", _UNKNOWN)


def _kernel_abis(root: Path) -> dict[str, int]:
    """Return the ABI version of each verbs device's driver, by the device's name."""
    abis = {}
    for path in root.glob("sys/class/infiniband_verbs/uverbs*"):
        version = _read_or_empty(path / "abi_version").strip()
        if version.isdecimal():
            abis[_read_or_empty(path / "ibdev").strip()] = int(version)
    return abis


def _module_versions(root: Path) -> dict[str, str]:
    files = root.glob("sys/module/*/version")
    versions = {path.parent.name: _read_or_empty(path).strip() for path in files}
    return {name: version for name, version in versions.items() if version}


def _read_or_empty(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
