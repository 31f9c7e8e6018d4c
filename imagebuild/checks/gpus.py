"""Matching a host's GPUs to what a stack was built for."""

from collections.abc import Sequence
from dataclasses import replace

from imagebuild.host.hardware import Access, Gpu, Hardware


def usable(hardware: Hardware, targets: Sequence[str]) -> list[Gpu]:
    """Return the GPUs that match `targets`. Any other, such as an integrated one, breaks a run."""
    built_for = {target.split(":")[0] for target in targets}
    return [gpu for gpu in hardware.gpus if not built_for or gpu.target in built_for]


def why_none(hardware: Hardware, targets: Sequence[str]) -> str | None:
    """Return the reason why no GPU can be used, or None if one can."""
    if not hardware.gpus:
        return hardware.why_no_gpu
    if not usable(hardware, targets):
        found = ", ".join(sorted({gpu.target for gpu in hardware.gpus}))
        return f"this host has {found}, and the image is built for {', '.join(targets)}"
    return None


def access(hardware: Hardware, targets: Sequence[str], *, privileged: bool) -> Access:
    """Return the devices and variables that let a container use the matching GPUs."""
    assert hardware.kfd is not None
    gpus = usable(hardware, targets)
    env = {"GPU_COUNT": str(len(gpus)), "GPU_TYPES": ";".join(sorted({g.target for g in gpus}))}
    all_of_them = len(gpus) == len(hardware.gpus)
    if privileged and not all_of_them:  # A privileged container sees every device.
        env["ROCR_VISIBLE_DEVICES"] = ",".join(str(hardware.gpus.index(gpu)) for gpu in gpus)
    devices = (hardware.kfd, *(gpu.device for gpu in gpus))
    return Access(devices, env, hardware.has_cdi and all_of_them, privileged)


def with_nics(hardware: Hardware, targets: Sequence[str], *, privileged: bool) -> Access | None:
    """Return the access to whichever matching GPUs and NICs the host has, if it has any."""
    if usable(hardware, targets):
        return replace(access(hardware, targets, privileged=privileged), nics=hardware.nic_devices)
    if hardware.nic_devices or privileged:
        return Access((), {}, privileged=privileged, nics=hardware.nic_devices)
    return None
