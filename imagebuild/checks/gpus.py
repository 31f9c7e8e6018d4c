"""What a host's hardware means for a stack."""

from collections.abc import Iterator, Mapping, Sequence

from imagebuild.host.hardware import Access, Gpu, Hardware


def usable(hardware: Hardware, targets: Sequence[str]) -> list[Gpu]:
    """An integrated GPU that the code was not built for would break a run, so it is left out."""
    built_for = {target.split(":")[0] for target in targets}
    return [gpu for gpu in hardware.gpus if not built_for or gpu.target in built_for]


def why_none(hardware: Hardware, targets: Sequence[str]) -> str | None:
    if not hardware.gpus:
        return hardware.why_no_gpu
    if not usable(hardware, targets):
        found = ", ".join(sorted({gpu.target for gpu in hardware.gpus}))
        return f"this host has {found}, and the image is built for {', '.join(targets)}"
    return None


def access(hardware: Hardware, targets: Sequence[str], *, privileged: bool) -> Access:
    assert hardware.kfd is not None
    gpus = usable(hardware, targets)
    env = {"GPU_COUNT": str(len(gpus)), "GPU_TYPES": ";".join(sorted({g.target for g in gpus}))}
    all_of_them = len(gpus) == len(hardware.gpus)
    if privileged and not all_of_them:  # it then sees every device
        env["ROCR_VISIBLE_DEVICES"] = ",".join(str(hardware.gpus.index(gpu)) for gpu in gpus)
    devices = (hardware.kfd, *(gpu.device for gpu in gpus))
    return Access(devices, env, hardware.has_cdi and all_of_them, privileged)


def against_firmware(
    hardware: Hardware, nics: Mapping[str, str]
) -> Iterator[tuple[bool | None, str]]:
    """Whether this host's NICs run what `nics` has for their driver. None if it has no such."""
    for driver, version in nics.items():
        found = sorted({nic.firmware for nic in hardware.nics if nic.driver == driver})
        if not found:
            yield None, f"this host has no {driver} NIC, so {version} was compared with none"
        elif found == [version]:
            yield True, f"this host's {driver} NICs run {version}, as the image does"
        else:
            yield (
                False,
                f"this host's {driver} NICs run {', '.join(found)}, and the image has {version}",
            )
